/* tests/fuzz/perf_map.c - takes the input for a perf map. Read as it grows, in pieces that end
 * anywhere, it must give the same names as when it is read whole. */
#include "checkpoint/unwind/perf_map.h"
#include "repository/io.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>

#define NAME "perf.map"
#define PIECES 4

static struct fr_perf_map growing, whole;
static int file;

static void compare_at(uint64_t address, size_t size)
{
	uint64_t line = fr_perf_map_find(&whole, address);
	const char *name = fr_perf_map_name(&whole, address);

	REQUIRE(line <= size && line == fr_perf_map_find(&growing, address));
	REQUIRE(!line == !name);
	REQUIRE(!name || (*name && strlen(name) < 1024 && !strchr(name, '\n')));
}

void fuzz_one(const uint8_t *data, size_t size)
{
	fuzz_fill(file, data, 0);
	for (size_t piece = 1; piece <= PIECES; piece++) {
		REQUIRE(!fr_write_at(file, data, size * piece / PIECES, 0));
		fr_perf_map_update(&growing);
	}
	fr_perf_map_update(&whole);
	for (uint64_t address = 0; address < 0x100; address += 7)
		compare_at(address, size);
	compare_at(UINT64_MAX - 1, size);
	fr_perf_map_free(&growing);
	fr_perf_map_free(&whole);
}

void fuzz_start(void)
{
	static const char seed[] = "10 80 outer\n20 8 in ner\r\n0x0000001c 0x10 later\n"
				   "ffffffffffffff00 ff top\n30 10 half";

	file = fr_create_at(fuzz_dir(), NAME, 0600);
	REQUIRE(snprintf(whole.path, sizeof(whole.path), "%s/" NAME, fuzz_dir_path()) <
		(int)sizeof(whole.path));
	growing = whole;
	fuzz_seed(seed, sizeof(seed) - 1);
}
