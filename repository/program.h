/* repository/program.h - whether the loader would put the preload library into a program.
 *
 * Threads: any.
 * Signals: safe, since the hooks of exec ask too.
 */
#ifndef FR_PROGRAM_H
#define FR_PROGRAM_H

#include "storage/compiler.h"

/* Why it would not, and the remedy; or NULL, also for what cannot be found or read. A name without
 * a slash is looked up in PATH, and a script stands for its interpreter. */
FR_PRIVATE const char *fr_shared_obstacle(const char *name);

#endif
