/* storage/record.h - an event as it lies in a buffer: whole 64-bit words, in the host's order.
 *
 *	head		type, length in words, stack
 *	start ticks
 *	end ticks	if the type is timed
 *	one word per field; a string's is followed by its bytes, padded to a word
 *
 * The profiler's records name a built-in type instead of a defined one. They always have end ticks,
 * and after those an fr_author if they are about another thread.
 *
 * Fixed widths keep the emitter's work to plain stores; the drain does the packing.
 *
 * Threads: any. Part of the arena's layout.
 * Signals: safe.
 */
#ifndef FR_RECORD_H
#define FR_RECORD_H

#include <stdint.h>

#define FR_FIELDS_MAX 16
/* In bytes. A longer string is cut at a character boundary, and marked. */
#define FR_STRING_MAX 4096
#define FR_FRAMES_MAX 256

/* Flags in a record's type. */
#define FR_RECORD_BUILT_IN 0x8000u
#define FR_RECORD_FOR_OTHER 0x4000u

/* In place of a stack's reference. */
#define FR_NO_STACK 0u
#define FR_STACK_OVERFLOWED UINT32_MAX

/* A string's word: these flags, and in the low half its length or its place in the pool. */
#define FR_STRING_NULL (UINT64_C(1) << 32)
#define FR_STRING_CUT (UINT64_C(2) << 32)
#define FR_STRING_POOLED (UINT64_C(4) << 32)

static inline uint64_t fr_record_head(uint32_t type, uint32_t words, uint32_t stack)
{
	return type | (uint64_t)words << 16 | (uint64_t)stack << 32;
}

static inline uint32_t fr_record_type(uint64_t head)
{
	return (uint16_t)head;
}

/* Without the flag that says whom it is about. */
static inline uint32_t fr_record_event_type(uint64_t head)
{
	return fr_record_type(head) & ~FR_RECORD_FOR_OTHER;
}

static inline uint32_t fr_record_words(uint64_t head)
{
	return (uint16_t)(head >> 16);
}

static inline uint32_t fr_record_stack(uint64_t head)
{
	return (uint32_t)(head >> 32);
}

static inline uint32_t fr_words_for(uint32_t bytes)
{
	return bytes / 8 + (bytes % 8 != 0);
}

#endif
