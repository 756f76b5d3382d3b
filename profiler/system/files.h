/* profiler/system/files.h - reads the kernel's text files without stdio, which would allocate.
 *
 * Threads: ours only, because of their descriptors.
 * Signals: not safe.
 */
#ifndef FR_SYSTEM_FILES_H
#define FR_SYSTEM_FILES_H

#include "profiler/proc.h"

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fr_lines {
	int fd;
	size_t start, end;
	char buffer[16384];
};

/* A relative path starts at /proc/self. If it fails there is nothing to close. */
bool fr_lines_open(struct fr_lines *lines, const char *path);

/* The next line without its end, or NULL. One that is longer than the buffer comes in pieces. */
char *fr_lines_next(struct fr_lines *lines);
void fr_lines_close(struct fr_lines *lines);

/* The start of a file, terminated; "" if it cannot be read. Reading an open file afresh costs a
 * fraction of opening it. */
char *fr_reread(int fd, char *room, size_t size);

/* Cuts off the next word that spaces delimit; "" after the last. */
char *fr_next_word(char **rest);

/* Undoes in place the kernel's octal escapes of these characters. */
char *fr_unescape(char *text, const char *characters);

/* The number after the key that begins a line, such as "VmRSS:"; 0 if there is none. */
uint64_t fr_number_of(const char *text, const char *key);

#define FR_CPUS_MAX 8192

struct fr_cpus {
	cpu_set_t set[FR_CPUS_MAX / CPU_SETSIZE];
};

/* Adds the processors that are online, and returns how many the set then has. */
int fr_cpus_add_online(struct fr_cpus *cpus);

/* Closes it unless it is negative, and leaves -1. */
void fr_let_go(int *fd);

#endif
