/* recctl/report.h - exit statuses, messages on standard error, and the end for want of memory.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_REPORT_H
#define RECCTL_REPORT_H

#include <stdbool.h>
#include <stdlib.h>

enum status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_DAMAGED = 3, /* there is a result, but from partly damaged input */
};

static inline bool has_result(int status)
{
	return status == STATUS_OK || status == STATUS_DAMAGED;
}

/* Each writes one line, with whatever could upset a terminal escaped, and returns status. */
int report(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
int hint(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Messages are appended to this, and not written, until it is NULL again. */
struct fr_bytes;
void report_divert(struct fr_bytes *to);

/* From now on a line is written only if this lets it through. */
void report_only_if(bool (*admit)(const struct fr_bytes *line));

/* A SOURCE as a message names it: "-" is standard input. */
const char *source_title(const char *name);

_Noreturn void out_of_memory(void);

/* Passes on the result of an allocation, or ends the program. */
static inline void *must(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

/* Room for one more in an array from malloc. It doubles whenever the count is a power of two. */
static inline void *grown(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : must(reallocarray(array, 2 * count + 1, size));
}

#endif
