/* profiler/proc.h - reads /proc/self, through a descriptor that outlasts a chroot.
 *
 * Threads: the recorder thread.
 * Signals: safe.
 */
#ifndef FR_PROC_H
#define FR_PROC_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Enough for a thread's `status`, but for its list of groups. */
#define FR_PROC_TEXT_MAX 4096

/* Opens it unless it is open; returns whether it is. */
bool fr_proc_open(void);
void fr_proc_close(void);
void fr_proc_after_fork(void);

/* For the *at() calls; negative unless it is open. Its ".." is /proc, after a chroot too. */
int fr_proc_directory(void);

/* A new descriptor of a file or directory below /proc/self, or a negative errno. */
int fr_proc_open_file(const char *name);

/* The start of a file of the thread, or with `tid` 0 of the process. Returns false on failure. */
bool fr_proc_read(pid_t tid, const char *name, char text[FR_PROC_TEXT_MAX]);

/* The number after the first `label`, or 0. */
uint64_t fr_proc_number(const char *text, const char *label, int base);

#endif
