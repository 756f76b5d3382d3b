/* tests/fuzz/fuzz.c - see fuzz.h. Also libFuzzer's entry points, and checked pages. */
#include "tests/fuzz/fuzz.h"

#include "repository/io.h"

#include <flightrec.h>
#include <limits.h>
#include <locale.h>
#include <sanitizer/allocator_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SEEDS_OPTION "--seeds="

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
void *__real_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset);
int __real_munmap(void *at, size_t size);
int __wrap_munmap(void *at, size_t size);

static bool running;
static int seeds = -1, dir = -1;
static char dir_path[PATH_MAX];

/* The product takes much of its memory from mmap, where the sanitizer sees neither overruns nor
 * leaks. While an input runs, that memory comes from the heap instead. */
void *__wrap_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (running && size && (flags & MAP_ANONYMOUS))
		return calloc(1, size);
	return __real_mmap(at, size, protection, flags, fd, offset);
}

int __wrap_munmap(void *at, size_t size)
{
	if (!__sanitizer_get_ownership(at))
		return __real_munmap(at, size);
	REQUIRE(size == __sanitizer_get_allocated_size(at));
	free(at);
	return 0;
}

void fuzz_fail(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: broken promise: %s\nthe last error was: %s\n", file, line,
		condition, frec_error());
	abort();
}

void fuzz_seed(const void *data, size_t size)
{
	static unsigned count;
	char name[32];
	int fd;

	if (seeds < 0)
		return;
	snprintf(name, sizeof(name), "seed-%u", count++);
	fd = fr_create_at(seeds, name, 0600);
	fuzz_fill(fd, data, size);
	close(fd);
}

void *fuzz_copy(const void *data, size_t size, size_t spare)
{
	void *copy = malloc(size + spare);

	REQUIRE(copy);
	return memcpy(copy, data, size);
}

static void remove_dir(void)
{
	fr_empty_dir(dir);
	rmdir(dir_path);
}

int fuzz_dir(void)
{
	const char *top = getenv("TMPDIR");
	char pattern[PATH_MAX];

	if (dir >= 0)
		return dir;
	snprintf(pattern, sizeof(pattern), "%s/fuzz-XXXXXX", top ? top : "/tmp");
	REQUIRE(mkdtemp(pattern) && realpath(pattern, dir_path));
	dir = open(dir_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	REQUIRE(dir >= 0 && !atexit(remove_dir));
	return dir;
}

const char *fuzz_dir_path(void)
{
	fuzz_dir();
	return dir_path;
}

int fuzz_memory_file(void)
{
	int fd = memfd_create("fuzz", MFD_CLOEXEC);

	REQUIRE(fd >= 0);
	return fd;
}

void fuzz_fill(int fd, const void *data, size_t size)
{
	REQUIRE(!fr_write_at(fd, data, size, 0) && !ftruncate(fd, (off_t)size) &&
		!lseek(fd, 0, SEEK_SET));
}

void fuzz_load(int fd, struct fr_bytes *out)
{
	struct stat status;

	fr_bytes_clear(out);
	REQUIRE(!fstat(fd, &status) && fr_bytes_room(out, (size_t)status.st_size));
	out->size = (size_t)status.st_size;
	REQUIRE(fr_read_at(fd, out->data, out->size, 0) == status.st_size);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	for (int i = 1; i < *argc; i++) {
		if (strncmp((*argv)[i], SEEDS_OPTION, strlen(SEEDS_OPTION)) != 0)
			continue;
		seeds = fr_make_path((*argv)[i] + strlen(SEEDS_OPTION));
		REQUIRE(seeds >= 0);
	}
	setlocale(LC_CTYPE, "C.UTF-8");
	fuzz_start();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	running = true;
	fuzz_one(data, size);
	running = false;
	return 0;
}
