/* repository/folder.c - see folder.h. */
#include "repository/folder.h"

#include "storage/clock.h"
#include "storage/sort.h"
#include "storage/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static const char *const suffixes[] = { ".open", ".jfr", ".jfr.lz4", ".tmp" };

struct fr_name fr_chunk_name(uint64_t number, enum fr_stage stage)
{
	struct fr_name name;
	struct fr_text text = fr_text_in(name.text, sizeof(name.text));

	fr_text_add_number(&text, number, 10, 8);
	fr_text_add(&text, suffixes[stage]);
	return name;
}

int fr_chunk_parse_name(const char *name, uint64_t *number)
{
	size_t digits = strspn(name, "0123456789");

	*number = 0;
	for (size_t i = 0; i < digits; i++)
		*number = *number * 10 + (uint64_t)(name[i] - '0');
	for (int stage = 0; stage <= FR_PARTIAL && digits <= 18; stage++)
		if (!strcmp(name, fr_chunk_name(*number, (enum fr_stage)stage).text))
			return stage;
	return -1;
}

int fr_chunk_find(const struct fr_folder *folder, uint64_t number, enum fr_stage from,
		  struct fr_chunk_file *file)
{
	for (file->place = 0; file->place < FR_PLACES; file->place++) {
		for (file->stage = from; file->stage < FR_STAGES; file->stage++) {
			file->fd =
				fr_open_file_at(folder->dirs[file->place],
						fr_chunk_name(number, file->stage).text, O_RDONLY);
			if (file->fd != -ENOENT)
				return FR_MIN(file->fd, 0);
		}
	}
	return -ENOENT;
}

bool fr_chunk_exists(const struct fr_folder *folder, uint64_t number, enum fr_stage from)
{
	struct fr_chunk_file file = { .fd = -1 };
	int err = fr_chunk_find(folder, number, from, &file);

	fr_close(file.fd);
	return !err || err == -EACCES;
}

uint64_t fr_chunk_remove(const struct fr_folder *folder, uint64_t number)
{
	uint64_t bytes = 0;
	struct stat status;

	for (int place = 0; place < FR_PLACES; place++) {
		for (int stage = FR_SEALED; stage < FR_STAGES && folder->dirs[place] >= 0;
		     stage++) {
			struct fr_name name = fr_chunk_name(number, (enum fr_stage)stage);

			if (fstatat(folder->dirs[place], name.text, &status, AT_SYMLINK_NOFOLLOW) ==
				    0 &&
			    unlinkat(folder->dirs[place], name.text, 0) == 0)
				bytes += (uint64_t)status.st_size;
		}
	}
	return bytes;
}

int fr_chunk_write_header(int fd, const struct fr_jfr_header *header)
{
	uint8_t bytes[FR_JFR_HEADER_SIZE];

	fr_jfr_header_encode(header, bytes);
	return fr_write_at(fd, bytes, sizeof(bytes), 0);
}

int fr_chunk_seal(int dir, int fd, uint64_t number, const struct fr_jfr_header *header, bool final,
		  int64_t modified)
{
	struct fr_jfr_header finished = *header;
	int err;

	finished.state = 0;
	finished.flags |= final ? FR_JFR_FINAL : 0;
	err = fr_chunk_write_header(fd, &finished);
	if (err)
		return err;
	/* What lies beyond was never committed. Our readers go by the header if this fails. */
	if (ftruncate(fd, (off_t)header->size) == 0 && modified)
		fr_set_modified(fd, modified);
	/* If this fails the chunk stays "open", and is read and stored from there all the same. */
	renameat(dir, fr_chunk_name(number, FR_OPEN).text, dir,
		 fr_chunk_name(number, FR_SEALED).text);
	return 0;
}

void fr_chunk_numbers(const struct fr_folder *folder, enum fr_stage from, struct fr_bytes *numbers)
{
	struct fr_listing listing;
	uint64_t number, *all;
	size_t count, kept = 0;
	const char *name;

	fr_bytes_clear(numbers);
	for (int place = 0; place < FR_PLACES; place++) {
		fr_listing_open(&listing, folder->dirs[place]);
		numbers->failed |= listing.fd < 0 && listing.fd != -ENOENT;
		while ((name = fr_listing_next(&listing))) {
			int stage = fr_chunk_parse_name(name, &number);

			if (stage >= (int)from && stage < FR_STAGES)
				fr_bytes_append(numbers, &number, sizeof(number));
		}
	}
	all = (uint64_t *)numbers->data;
	count = numbers->size / sizeof(number);
	fr_sort_by_first_word(all, count, 1);
	for (size_t i = 0; i < count; i++)
		if (!kept || all[i] != all[kept - 1])
			all[kept++] = all[i];
	numbers->size = kept * sizeof(number);
}

uint64_t fr_bytes_in(const char *name, const struct stat *status)
{
	return (uint64_t)(strcmp(name, FR_ARENA_FILE) ? status->st_size : status->st_blocks * 512);
}

int fr_folder_open_arena(const struct fr_folder *folder, int flags)
{
	int fd = fr_open_file_at(folder->dirs[FR_SHADOW], FR_ARENA_FILE, flags);

	return fd == -ENOENT ? fr_open_file_at(folder->dirs[FR_HOME], FR_ARENA_FILE, flags) : fd;
}

static int open_arenas(const char *arenas, const char *id, struct fr_name *gate)
{
	struct fr_text text = fr_text_in(gate->text, sizeof(gate->text));
	int fd = open(arenas, O_PATH | O_DIRECTORY | O_CLOEXEC);

	fr_text_add(&text, FR_SHADOW_PREFIX);
	fr_text_add(&text, id);
	return fd >= 0 ? fd : -errno;
}

/* The outer directory keeps other users out, so that the inner one can be open to whoever holds
 * a descriptor for it. */
int fr_shadow_open(const char *arenas, const char *id, mode_t mode)
{
	struct fr_name name;
	int top = open_arenas(arenas, id, &name), gate, shadow;

	if (top < 0)
		return top;
	gate = mode ? fr_make_dir_at(top, name.text, 0700) : fr_open_dir_at(top, name.text);
	shadow = mode ? fr_make_dir_at(gate, id, mode) : fr_open_dir_at(gate, id);
	if (mode && shadow < 0)
		unlinkat(top, name.text, AT_REMOVEDIR);
	fr_close(gate);
	close(top);
	return gate < 0 ? gate : shadow;
}

void fr_shadow_remove(const char *arenas, const char *id, int shadow)
{
	struct fr_name name;
	int top = open_arenas(arenas, id, &name), gate = fr_open_dir_at(top, name.text);

	/* The arena first: what is left after a kill in here must still be found. */
	if (shadow >= 0)
		unlinkat(shadow, FR_ARENA_FILE, 0);
	fr_empty_dir(shadow);
	if (gate >= 0) {
		unlinkat(gate, id, AT_REMOVEDIR);
		unlinkat(top, name.text, AT_REMOVEDIR);
	}
	fr_close(gate);
	fr_close(top);
}

void fr_folder_pin(const struct fr_folder *folder)
{
	/* Retention holds the lock for an unlink; a recovery for longer, and removes nothing. */
	for (const int *dir = folder->dirs; dir < folder->dirs + FR_PLACES; dir++)
		for (int i = 0; i < 20 && *dir >= 0 && flock(*dir, LOCK_SH | LOCK_NB) != 0; i++)
			fr_sleep(FR_MILLISECOND);
}

void fr_folder_unpin(const struct fr_folder *folder)
{
	for (const int *dir = folder->dirs; dir < folder->dirs + FR_PLACES; dir++)
		if (*dir >= 0)
			flock(*dir, LOCK_UN);
}

bool fr_bar_readers(int dir)
{
	return flock(dir, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void fr_admit_readers(int dir)
{
	flock(dir, LOCK_UN);
}

void fr_folder_close(struct fr_folder *folder)
{
	for (int place = 0; place < FR_PLACES; place++) {
		fr_close(folder->dirs[place]);
		folder->dirs[place] = -1;
	}
}
