/* recctl/source/scratch.h - a temporary file without a name, for what would not fit in memory.
 *
 * It is made at the first write, in $TMPDIR or else /var/tmp, which unlike /tmp is seldom memory.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SCRATCH_H
#define RECCTL_SCRATCH_H

#include <stddef.h>
#include <stdint.h>

/* All zero is an empty one. */
struct scratch {
	int fd;
	uint64_t size;
};

/* Both return 0, or a negative errno and say why in frec_error(). */
int scratch_append(struct scratch *scratch, const void *data, size_t size);
int scratch_read(const struct scratch *scratch, void *into, size_t size, uint64_t offset);

void scratch_close(struct scratch *scratch);

#endif
