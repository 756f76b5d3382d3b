/* repository/jfr/format.h - what the writer and the reader of JFR 2.x agree on.
 *
 * A file is chunks back to back. A chunk is a 68-byte big-endian header and then records: a
 * size that counts itself, a type id, and a body. doc/formats.md has the rest.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_JFR_FORMAT_H
#define FR_JFR_FORMAT_H

#include <stdbool.h>
#include <stdint.h>

#define FR_JFR_HEADER_SIZE 68
#define FR_JFR_VARINT_MAX 9
/* Some readers drop what has a larger key. */
#define FR_JFR_KEY_MAX INT32_MAX
/* A record with this type id can be mistaken for the magic, so no type has it. */
#define FR_JFR_UNUSABLE_ID 76

enum fr_jfr_record {
	FR_JFR_METADATA = 0,
	FR_JFR_CHECKPOINT = 1,
};

enum fr_jfr_string_tag {
	FR_JFR_NULL = 0,
	FR_JFR_EMPTY = 1,
	FR_JFR_POOLED = 2,
	FR_JFR_UTF8 = 3,
	FR_JFR_UTF16 = 4,
	FR_JFR_LATIN1 = 5,
};

enum fr_jfr_flag {
	FR_JFR_VARINTS = 1,
	FR_JFR_FINAL = 2, /* the process's last chunk */
};

/* Offsets count from the chunk's first byte. Part of the arena's layout. */
struct fr_jfr_header {
	uint64_t size;
	uint64_t checkpoint; /* the last one; each points back at the one before */
	uint64_t metadata;
	int64_t start_ns;
	int64_t duration_ns;
	int64_t start_ticks;
	uint64_t ticks_per_second;
	uint16_t major;
	uint16_t minor;
	uint8_t state; /* 0 finished, else still growing */
	uint8_t flags;
};

void fr_jfr_header_encode(const struct fr_jfr_header *header, uint8_t out[FR_JFR_HEADER_SIZE]);

/* Checks only the magic. */
bool fr_jfr_header_decode(const uint8_t in[FR_JFR_HEADER_SIZE], struct fr_jfr_header *header);

#endif
