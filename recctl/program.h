/* recctl/program.h - whether the loader would put the preload library into a program.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_PROGRAM_H
#define RECCTL_PROGRAM_H

/* Why it would not, as a clause; or NULL, also for what cannot be found or read. The name is looked
 * up in PATH, and a script stands for its interpreter. */
const char *program_obstacle(const char *name);

#endif
