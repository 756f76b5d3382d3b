/* recctl/output/human.h - times and amounts as people read them.
 *
 * No space parts a number from its unit, so that each amount is one word.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_HUMAN_H
#define RECCTL_HUMAN_H

#include "recctl/output/put.h"

/* Local time: 2026-03-01 14:03:20.000125 */
void put_time(struct fr_bytes *out, int64_t ns);
/* 950ns, 1.25ms, 42.0s, 3m20s, 2h05m */
void put_duration(struct fr_bytes *out, int64_t ns);
/* 512B, 1.50KiB, 120MiB */
void put_size(struct fr_bytes *out, uint64_t bytes);
/* 1 chunk, 2 chunks */
void put_count(struct fr_bytes *out, uint64_t count, const char *noun);

#endif
