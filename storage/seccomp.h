/* storage/seccomp.h - tells whether a system call beyond the published lists is safe to make.
 *
 * A filter that was there when the recording started has let the start's calls through. One that
 * has arrived since may kill the process for any call that the manual does not list.
 *
 * Threads: any. The atomics are sequentially consistent.
 * Signals: safe.
 */
#ifndef FR_SECCOMP_H
#define FR_SECCOMP_H

#include "storage/compiler.h"

#include <stdbool.h>

/* How many the calling thread has; -1 if that cannot be found out. */
FR_PRIVATE long fr_shared_seccomp_filters(void);

/* As a recording starts. A forked child keeps its parent's note. */
void fr_seccomp_note(void);

/* Whether the calling thread has more filters than were noted. In doubt, yes. */
bool fr_seccomp_is_stricter(void);

#endif
