/* repository/jfr/format.c - see format.h. */
#include "repository/jfr/format.h"

#include <endian.h>
#include <string.h>

#define MAGIC 0x464c5200u /* "FLR\0" */
#define WORDS 8

void fr_jfr_header_encode(const struct fr_jfr_header *header, uint8_t out[FR_JFR_HEADER_SIZE])
{
	uint64_t words[WORDS] = {
		(uint64_t)MAGIC << 32 | (uint64_t)header->major << 16 | header->minor,
		header->size,
		header->checkpoint,
		header->metadata,
		(uint64_t)header->start_ns,
		(uint64_t)header->duration_ns,
		(uint64_t)header->start_ticks,
		header->ticks_per_second,
	};

	for (int i = 0; i < WORDS; i++)
		words[i] = htobe64(words[i]);
	memcpy(out, words, sizeof(words));
	out[64] = header->state;
	out[65] = out[66] = 0;
	out[67] = header->flags;
}

bool fr_jfr_header_decode(const uint8_t in[FR_JFR_HEADER_SIZE], struct fr_jfr_header *header)
{
	uint64_t words[WORDS];

	memcpy(words, in, sizeof(words));
	for (int i = 0; i < WORDS; i++)
		words[i] = be64toh(words[i]);
	*header = (struct fr_jfr_header){
		.major = (uint16_t)(words[0] >> 16),
		.minor = (uint16_t)words[0],
		.size = words[1],
		.checkpoint = words[2],
		.metadata = words[3],
		.start_ns = (int64_t)words[4],
		.duration_ns = (int64_t)words[5],
		.start_ticks = (int64_t)words[6],
		.ticks_per_second = words[7],
		.state = in[64],
		.flags = in[67],
	};
	return words[0] >> 32 == MAGIC;
}
