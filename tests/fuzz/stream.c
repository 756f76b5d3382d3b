/* tests/fuzz/stream.c - reads the input as a chunk's file, plain, LZ4 or gzip, in both ways:
 * through the stream, and through the frame walker that a crash dump uses. Where both give a chunk,
 * it must be the same one. */
#include "repository/jfr/stream.h"
#include "recctl/gzip.h"
#include "repository/dump.h"
#include "repository/lz4_frame.h"
#include "repository/store.h"
#include "storage/hash.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"
#include "tests/unit/jfr/checks.h"

#include <errno.h>
#include <lz4frame.h>
#include <unistd.h>

/* Chunk numbers, far enough apart for a dump of one not to find the other. */
#define PLAIN 100
#define STORED 200

static struct fr_folder folder;
static struct fr_bytes first, dumped;
static int plain, stored, dump;

/* Leaves the first chunk in `first`, if there is one. */
static void read_stream(int fd)
{
	struct fr_jfr_stream *stream;
	struct fr_jfr_chunk chunk;
	const uint8_t *data;
	size_t size;
	int result;

	fr_bytes_clear(&first);
	REQUIRE(!fr_jfr_stream_open(fd, &stream));
	fr_jfr_stream_accept(stream, &gzip_packing);
	while ((result = fr_jfr_stream_next(stream, &data, &size)) > 0) {
		if (!first.size)
			REQUIRE(fr_bytes_append(&first, data, size));
		if (fr_jfr_open(&chunk, data, size))
			continue;
		REQUIRE(chunk.header.size == size);
		print_events(&chunk);
		fr_jfr_close(&chunk);
	}
	REQUIRE(!result || result == -ENOEXEC || result == -ENOTSUP || result == -EBADMSG);
	REQUIRE(!fr_jfr_stream_next(stream, &data, &size));
	fr_jfr_stream_close(stream);
}

static bool dump_chunk(uint64_t number)
{
	struct fr_history history = { number, 1, FR_CRASH_HISTORY_BYTES };
	struct fr_jfr_header header;
	int err = fr_dump_write(&folder, &history, dump);

	REQUIRE(!err || err == -ENODATA);
	fuzz_load(dump, &dumped);
	if (err) {
		REQUIRE(!dumped.size);
		return false;
	}
	REQUIRE(dumped.size > FR_JFR_HEADER_SIZE && fr_jfr_header_decode(dumped.data, &header));
	REQUIRE(header.size == dumped.size && !header.state);
	if (first.size)
		REQUIRE(first.size == dumped.size &&
			!memcmp(first.data + FR_JFR_HEADER_SIZE, dumped.data + FR_JFR_HEADER_SIZE,
				first.size - FR_JFR_HEADER_SIZE));
	return true;
}

void fuzz_one(const uint8_t *data, size_t size)
{
	bool is_plain = size && data[0] == 'F';
	int fd = is_plain ? plain : stored;

	fuzz_fill(fd, data, size);
	read_stream(fd);
	dump_chunk(is_plain ? PLAIN : STORED);
}

static void seed_as_stored(const struct fr_bytes *chunk)
{
	struct fr_chunk_file from = { plain, FR_HOME, FR_STORED };
	struct fr_bytes packed = { 0 };

	REQUIRE(fr_chunk_store(&folder, STORED, &from, chunk, FR_HOME, 0600, false) > 0);
	stored = fr_open_file_at(fuzz_dir(), fr_chunk_name(STORED, FR_STORED).text, O_RDWR);
	read_stream(stored);
	REQUIRE(first.size == chunk->size && dump_chunk(STORED));
	fuzz_load(stored, &packed);
	fuzz_seed(packed.data, packed.size);
	fr_bytes_free(&packed);
}

/* In small blocks, and without the checksum that would stop nearly every mutation. */
static void seed_as_frame(const struct fr_bytes *chunk, size_t block, LZ4F_frameInfo_t frame)
{
	static uint8_t packed[8 * FR_MIB];
	LZ4F_preferences_t preferences = { .frameInfo = frame, .autoFlush = 1 };
	LZ4F_cctx *context;
	size_t size, added;

	REQUIRE(!LZ4F_createCompressionContext(&context, LZ4F_VERSION));
	size = LZ4F_compressBegin(context, packed, sizeof(packed), &preferences);
	for (size_t at = 0; at < chunk->size; at += block, size += added) {
		added = LZ4F_compressUpdate(context, packed + size, sizeof(packed) - size,
					    chunk->data + at, FR_MIN(block, chunk->size - at),
					    NULL);
		REQUIRE(!LZ4F_isError(added));
	}
	size += LZ4F_compressEnd(context, packed + size, sizeof(packed) - size, NULL);
	LZ4F_freeCompressionContext(context);
	fuzz_seed(packed, size);
}

/* In two members, and then without the last trailer, whose checksum stops every mutation. */
static void seed_as_gzip(const struct fr_bytes *chunk)
{
	struct fr_bytes packed = { 0 };

	gzip_pack(&packed, chunk->data, chunk->size / 2);
	gzip_pack(&packed, chunk->data + chunk->size / 2, chunk->size - chunk->size / 2);
	fuzz_fill(stored, packed.data, packed.size);
	read_stream(stored);
	REQUIRE(first.size == chunk->size);
	fuzz_seed(packed.data, packed.size);
	fuzz_seed(packed.data, packed.size - 8);
	fr_bytes_free(&packed);
}

static void resize(struct fr_bytes *chunk, size_t size)
{
	struct fr_jfr_header header;

	REQUIRE(fr_jfr_header_decode(chunk->data, &header) && fr_bytes_room(chunk, size));
	header.size = chunk->size = size;
	fr_jfr_header_encode(&header, chunk->data);
}

/* Blocks of the greatest size that the frame walker has room for, and of a byte more. Zeros make a
 * small input of them, and noise one that is stored as it is. */
static void seed_large_blocks(struct fr_bytes *chunk)
{
	LZ4F_frameInfo_t frame = { .blockSizeID = LZ4F_max1MB, .blockMode = LZ4F_blockIndependent };
	size_t start = chunk->size;

	resize(chunk, FR_LZ4_BLOCK_SIZE + 1);
	memset(chunk->data + start, 0, chunk->size - start);
	seed_as_frame(chunk, FR_LZ4_BLOCK_SIZE, frame);
	for (size_t i = start; i < chunk->size; i++)
		chunk->data[i] = (uint8_t)fr_hash_mix(fr_hash_mix(0, i), 0);
	seed_as_frame(chunk, FR_LZ4_BLOCK_SIZE, frame);
	seed_as_frame(chunk, FR_LZ4_BLOCK_SIZE + 1, frame);
}

/* A header and a few bytes: a file in which most mutations hit the framing. */
static void shorten(struct fr_bytes *chunk)
{
	struct fr_jfr_header header;

	REQUIRE(fr_jfr_header_decode(chunk->data, &header));
	header.metadata = header.checkpoint = FR_JFR_HEADER_SIZE;
	fr_jfr_header_encode(&header, chunk->data);
	resize(chunk, 3 * FR_JFR_HEADER_SIZE);
}

void fuzz_start(void)
{
	static struct scene scene;
	struct fr_bytes *chunks[] = { &scene.tail, &scene.chunk };

	scene_build(&scene);
	folder = (struct fr_folder){ { [FR_SHADOW] = -1, [FR_HOME] = fuzz_dir() } };
	plain = fr_create_at(fuzz_dir(), fr_chunk_name(PLAIN, FR_SEALED).text, 0600);
	dump = fuzz_memory_file();
	seed_as_stored(&scene.tail);
	shorten(&scene.chunk);
	for (size_t i = 0; i < FR_COUNT(chunks); i++) {
		LZ4F_frameInfo_t frame = { .blockMode = LZ4F_blockIndependent };

		fuzz_seed(chunks[i]->data, chunks[i]->size);
		seed_as_frame(chunks[i], chunks[i]->size / 2, frame);
		frame.blockChecksumFlag = LZ4F_blockChecksumEnabled;
		seed_as_frame(chunks[i], chunks[i]->size / 2, frame);
		seed_as_frame(chunks[i], chunks[i]->size / 3, (LZ4F_frameInfo_t){ 0 });
		seed_as_gzip(chunks[i]);
	}
	seed_large_blocks(&scene.chunk);
}
