/* storage/hash.h - a fast hash of bytes, for tables that compare the bytes as well.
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
	uint64_t even = size, odd = 0x243f6a8885a308d3u, words[2], tail = 0;

	/* Two chains, so that one multiplication need not wait for the other. */
	for (; size >= 16; at += 16, size -= 16) {
		memcpy(words, at, 16);
		even = fr_hash_mix(even, words[0]);
		odd = fr_hash_mix(odd, words[1]);
	}
	if (size >= 8) {
		memcpy(words, at, 8);
		even = fr_hash_mix(even, words[0]);
		at += 8;
		size -= 8;
	}
	while (size--)
		tail = tail << 8 | *at++;
	return fr_hash_mix(even, fr_hash_mix(odd, tail));
}

#endif
