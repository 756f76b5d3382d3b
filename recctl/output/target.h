/* recctl/output/target.h - a file of output that appears whole or not at all.
 *
 * A regular file is a repository/whole_file.h. Anything else, such as a FIFO or a device, is
 * written to as it is. A terminal is refused, unless the output is text.
 *
 * Threads: one, with one target at a time.
 * Signals: a temporary name is removed on exit, SIGHUP, SIGINT and SIGTERM.
 */
#ifndef RECCTL_TARGET_H
#define RECCTL_TARGET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* All zero is a closed target. */
struct target {
	const char *name; /* for messages */
	char *path;	  /* of a regular file, or NULL */
	FILE *stream;
	int fd;
	bool open;
	bool is_stdout;
};

/* These report a failure and return an exit status. The name "-" is standard output. */
int target_open(struct target *target, const char *name);
int target_open_text(struct target *target, const char *name);
int target_write(struct target *target, const void *data, size_t size);
int target_commit(struct target *target);

/* In place of target_write(), until the target is closed. A failed write ends the program. */
FILE *target_stream(struct target *target);

/* Discards what was not committed. */
void target_close(struct target *target);

#endif
