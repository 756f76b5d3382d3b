/* recctl/gzip.c - see gzip.h. Not gzread(), which says nothing of what follows the last member. */
#include "recctl/gzip.h"

#include "recctl/report.h"

#include <errno.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

/* The largest window, with gzip's header and trailer. */
#define WINDOW_BITS (MAX_WBITS + 16)
#define STEP (64 * FR_KIB)

/* Recordings pack by less than 10 to 1, and a file made to exhaust memory by 1,000. */
#define RATIO_MAX 100

static void *gzip_open(void)
{
	z_stream *zlib = calloc(1, sizeof(*zlib));

	if (zlib && inflateInit2(zlib, WINDOW_BITS) == Z_OK)
		return zlib;
	free(zlib);
	return NULL;
}

static int gzip_unpack(void *state, const uint8_t *in, size_t *in_size, uint8_t *out,
		       size_t *out_size)
{
	z_stream *zlib = state;
	int result;

	zlib->next_in = in;
	zlib->avail_in = (uInt)*in_size;
	zlib->next_out = out;
	zlib->avail_out = (uInt)*out_size;
	result = inflate(zlib, Z_NO_FLUSH);
	*in_size -= zlib->avail_in;
	*out_size -= zlib->avail_out;
	if (result == Z_STREAM_END) {
		inflateReset(zlib);
		return 0;
	}
	if (result == Z_OK || result == Z_BUF_ERROR)
		return 1;
	return result == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
}

static void gzip_close(void *zlib)
{
	inflateEnd(zlib);
	free(zlib);
}

const struct fr_jfr_packing gzip_packing = {
	"\x1f\x8b", "the gzip data is corrupt", RATIO_MAX, gzip_open, gzip_unpack, gzip_close,
};

void gzip_pack(struct fr_bytes *out, const uint8_t *data, size_t size)
{
	z_stream zlib = { .next_in = data };

	if (deflateInit2(&zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, WINDOW_BITS, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		out_of_memory();
	for (int result = Z_OK; result == Z_OK;) {
		uInt given = (uInt)FR_MIN(size, STEP);

		zlib.avail_in = given;
		zlib.next_out = must(fr_bytes_room(out, STEP));
		zlib.avail_out = STEP;
		result = deflate(&zlib, given == size ? Z_FINISH : Z_NO_FLUSH);
		size -= given - zlib.avail_in;
		out->size += STEP - zlib.avail_out;
	}
	deflateEnd(&zlib);
}
