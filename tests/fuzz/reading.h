/* tests/fuzz/reading.h - puts JFR bytes through all that reads them.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef FUZZ_READING_H
#define FUZZ_READING_H

#include "repository/jfr/reader.h"

/* Prints every event as text and as JSON, and returns how many are whole. */
uint64_t print_events(struct fr_jfr_chunk *chunk);

/* Requires exactly one chunk, with no damage in it. Returns how many events it has. */
uint64_t require_sound_chunk(const uint8_t *data, size_t size);

#endif
