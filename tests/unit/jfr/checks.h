/* tests/unit/jfr/checks.h - puts JFR bytes through all that reads them, for the unit tests and the
 * fuzzers alike. A broken promise aborts.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef TEST_CHECKS_H
#define TEST_CHECKS_H

#include "recctl/rewrite/rewrite.h"

/* Prints every event as text and as JSON, and returns how many are whole. */
uint64_t print_events(struct fr_jfr_chunk *chunk);

/* Requires exactly one chunk, with no damage in it. Returns how many events it has. */
uint64_t require_sound_chunk(const uint8_t *data, size_t size);

/* Returns how many events were kept, or -1 if the chunk was left out. */
int64_t require_sound_rewrite(struct rewriter *rewriter, struct fr_jfr_chunk *chunk);

/* The same, with some of the types, fields and threads of sample.h and of the recorder removed. */
int64_t require_sound_scrub(struct fr_jfr_chunk *chunk);

#endif
