/* storage/hash.h - a fast hash of bytes, which does not resist collisions that are made on purpose.
 *
 * The emit path's shortcut and the drain take two labels or stacks with one hash to be the same.
 * The arena's checksums and the index's keys are made with it, so its values must never change.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_HASH_H
#define FR_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t fr_hash_mix(uint64_t hash, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15u;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t fr_hash(const void *data, size_t size)
{
	const uint8_t *at = data;
	uint64_t even = size * 0x13198a2e03707345u, odd = 0x243f6a8885a308d3u, words[2] = { 0 };
	uint32_t halves[2];

	/* The last reads overlap those before them, which spares a loop over single bytes. */
	if (size >= 16) {
		/* Two chains, so that one multiplication need not wait for the other. */
		for (size_t done = 0; done + 16 < size; done += 16) {
			memcpy(&words[0], at + done, 8);
			memcpy(&words[1], at + done + 8, 8);
			even = fr_hash_mix(even, words[0]);
			odd = fr_hash_mix(odd, words[1]);
		}
		memcpy(&words[0], at + size - 16, 8);
		memcpy(&words[1], at + size - 8, 8);
	} else if (size >= 8) {
		memcpy(&words[0], at, 8);
		memcpy(&words[1], at + size - 8, 8);
	} else if (size >= 4) {
		memcpy(&halves[0], at, 4);
		memcpy(&halves[1], at + size - 4, 4);
		words[0] = halves[0];
		words[1] = halves[1];
	} else if (size) {
		words[0] = at[0] | (uint64_t)at[size / 2] << 8 | (uint64_t)at[size - 1] << 16;
	}
	return fr_hash_mix(fr_hash_mix(even, words[0]), fr_hash_mix(odd, words[1]));
}

#endif
