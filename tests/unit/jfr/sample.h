/* tests/unit/jfr/sample.h - a made-up recording, shaped like the recorder's.
 *
 * Chunks last ten seconds, and have app.Request events at even steps, taking turns on two
 * threads. The first also has awkward values in app.Odd, and the last has losses and a crash.
 * All recordings use the same keys for constants that name their service, and the parity of the
 * pid decides which of the two app types gets which id.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef TEST_SAMPLE_H
#define TEST_SAMPLE_H

#include "tests/unit/jfr/builder.h"

struct sample {
	const char *service;
	uint64_t pid;
	int64_t start_s; /* since the Unix epoch */
	uint64_t chunks;
	uint64_t requests; /* in each chunk */
};

void sample_chunk(struct builder *builder, const struct sample *sample, uint64_t index);

#endif
