/* tests/unit/test_whole_file.c - a file appears whole or not at all, with or without a name. */
#include "tests/unit/unit.h"

#include "repository/io.h"
#include "repository/whole_file.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static enum {
	UNNAMED,
	ASKED_FOR_A_NAME,
	NO_TMPFILE,
	NO_PROC,
	WAYS
} way;
static char top[] = "/tmp/flightrec-test-XXXXXX";
static int dir, links;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __wrap_open(const char *path, int flags, mode_t mode);
int __wrap_fstatat(int at, const char *path, struct stat *status, int flags);
int __real_fstatat(int at, const char *path, struct stat *status, int flags);
int __wrap_linkat(int from_dir, const char *from, int to_dir, const char *to, int flags);
int __real_linkat(int from_dir, const char *from, int to_dir, const char *to, int flags);

int __wrap_open(const char *path, int flags, mode_t mode)
{
	errno = EOPNOTSUPP;
	if (way == NO_TMPFILE && (flags & O_TMPFILE) == O_TMPFILE)
		return -1;
	return openat(AT_FDCWD, path, flags, mode);
}

int __wrap_fstatat(int at, const char *path, struct stat *status, int flags)
{
	errno = ENOENT;
	if (way == NO_PROC && !strncmp(path, "/proc/", 6))
		return -1;
	return __real_fstatat(at, path, status, flags);
}

int __wrap_linkat(int from_dir, const char *from, int to_dir, const char *to, int flags)
{
	links++;
	return __real_linkat(from_dir, from, to_dir, to, flags);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int enter_directory(void **state)
{
	(void)state;
	dir = mkdtemp(top) ? fr_make_path(top) : -1;
	return fchdir(dir);
}

static int remove_directory(void **state)
{
	(void)state;
	fr_empty_dir(dir);
	return rmdir(top);
}

static int entries(void)
{
	struct fr_listing listing;
	int count = 0;

	for (fr_listing_open(&listing, dir); fr_listing_next(&listing);)
		count++;
	return count;
}

static void begin(struct fr_whole_file *file, const char *path, const char *text)
{
	assert_int_equal(fr_whole_file_open(file, path, way == ASKED_FOR_A_NAME), 0);
	assert_int_equal(fr_write_at(file->fd, text, strlen(text), 0), 0);
}

static void assert_out_holds(const char *text)
{
	int fd = fr_open_file_at(dir, "out", O_RDONLY);
	char found[16] = "";
	struct stat status;

	assert_int_equal(fr_read_at(fd, found, sizeof(found) - 1, 0), strlen(text));
	assert_string_equal(found, text);
	assert_int_equal(fstat(fd, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
	close(fd);
}

static void it_appears_at_the_commit_and_has_a_name_before_only_if_it_must(void **state)
{
	struct fr_whole_file file;

	(void)state;
	for (way = 0; way < WAYS; way++) {
		fr_empty_dir(dir);
		links = 0;
		begin(&file, "out", "new");
		assert_false(fr_exists_at(dir, "out"));
		assert_int_equal(entries(), way != UNNAMED);
		assert_int_equal(fr_whole_file_commit(&file), 0);
		assert_out_holds("new");
		assert_int_equal(entries(), 1);
		assert_int_equal(links, way == UNNAMED);
	}
}

static void an_older_file_stays_until_the_commit(void **state)
{
	struct fr_whole_file file;

	(void)state;
	for (way = 0; way < WAYS; way++) {
		begin(&file, "./out", "older");
		assert_int_equal(fr_whole_file_commit(&file), 0);
		begin(&file, "./out", "discarded");
		fr_whole_file_close(&file);
		begin(&file, "./out", "new");
		assert_out_holds("older");
		assert_int_equal(fr_whole_file_commit(&file), 0);
		assert_out_holds("new");
		assert_int_equal(entries(), 1);
	}
}

static void a_failure_gives_its_cause_and_leaves_nothing(void **state)
{
	struct fr_whole_file file;

	(void)state;
	fr_empty_dir(dir);
	for (way = 0; way < WAYS; way++) {
		assert_int_equal(fr_whole_file_open(&file, "no/out", false), -ENOENT);
		begin(&file, "out", "new");
		assert_int_equal(mkdir("out", 0700), 0);
		assert_int_equal(fr_whole_file_commit(&file), -EISDIR);
		assert_int_equal(rmdir("out"), 0);
		assert_int_equal(entries(), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_appears_at_the_commit_and_has_a_name_before_only_if_it_must),
		cmocka_unit_test(an_older_file_stays_until_the_commit),
		cmocka_unit_test(a_failure_gives_its_cause_and_leaves_nothing),
	};

	return cmocka_run_group_tests(tests, enter_directory, remove_directory);
}
