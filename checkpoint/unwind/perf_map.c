/* checkpoint/unwind/perf_map.c - see perf_map.h. A line is known by its offset plus one. */
#include "checkpoint/unwind/perf_map.h"

#include "checkpoint/unwind/file.h"
#include "checkpoint/unwind/ranges.h"
#include "storage/hash.h"
#include "storage/hook.h"
#include "storage/text.h"

#include <unistd.h>

/* A longer line is skipped. */
#define BLOCK_SIZE (64 * FR_KIB)
#define NAME_MAX_BYTES 1023
/* Of more that is unread, only the end is read: the drain or a crash dump is waiting. */
#define UNREAD_MAX (1024 * FR_MIB)
#define FILE_SIZE_MAX ((uint64_t)1 << 47)
#define PROOF_SIZE 256
#define ANSWERS 1024

struct fr_perf_map_state {
	struct fr_ranges ranges;
	uint64_t stamp, inode, size; /* As last seen. */
	uint64_t done;		     /* All before this offset has been read. */
	uint64_t proof;		     /* A hash of the bytes just before it. */
	bool in_long_line;
	struct answer {
		uint64_t address, line;
	} answers[ANSWERS];
	char block[BLOCK_SIZE];
};

struct line {
	uint64_t start, end;
	const char *name;
	size_t length;
};

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static int digit_of(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* Returns what follows the number, which must be a blank; or NULL. The JVM writes 0x. */
static const char *parse_number(const char *at, const char *end, uint64_t *out)
{
	const char *first;

	while (at < end && is_blank(*at))
		at++;
	if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;
	*out = 0;
	for (first = at; at < end && digit_of(*at) >= 0 && !(*out >> 60); at++)
		*out = *out << 4 | (uint64_t)digit_of(*at);
	return at > first && at < end && is_blank(*at) ? at : NULL;
}

static bool parse_line(const char *at, const char *end, struct line *out)
{
	uint64_t size;

	if (end - at > 3 && !memcmp(at, "\xef\xbb\xbf", 3))
		at += 3;
	at = parse_number(at, end, &out->start);
	at = at ? parse_number(at, end, &size) : NULL;
	if (!at)
		return false;
	while (at < end && is_blank(*at))
		at++;
	while (at < end && is_blank(end[-1]))
		end--;
	out->end = out->start + size;
	out->name = at;
	out->length = (size_t)(end - at);
	return out->end > out->start && out->length && *at;
}

static bool open_map(const struct fr_perf_map *map, struct fr_file *file)
{
	const struct stat *status = &file->status;

	if (!fr_file_open(file, map->path, false))
		return false;
	/* A second name may be a hard link that somebody made to another file of ours. */
	if ((!status->st_uid || status->st_uid == geteuid()) && status->st_nlink == 1 &&
	    file->size < FILE_SIZE_MAX)
		return true;
	fr_file_close(file);
	return false;
}

static uint64_t proof_of(struct fr_perf_map_state *state, const struct fr_file *file)
{
	size_t size = FR_MIN(state->done, PROOF_SIZE);

	return fr_file_read(file, state->done - size, state->block, size)
		       ? fr_hash(state->block, size)
		       : 0;
}

/* Some generators write the whole file anew, in the same place. */
static bool has_only_grown(struct fr_perf_map_state *state, const struct fr_file *file)
{
	return file->status.st_ino == state->inode && file->size >= state->size &&
	       (file->size > state->size || file->stamp == state->stamp) &&
	       proof_of(state, file) == state->proof;
}

/* Returns how many bytes are dealt with. */
static size_t take_lines(struct fr_perf_map_state *state, size_t size)
{
	const char *at = state->block, *end = at + size, *newline;
	struct line line;

	for (; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1) {
		if (!state->in_long_line && parse_line(at, newline, &line))
			fr_ranges_add(&state->ranges, line.start, line.end,
				      state->done + (uint64_t)(at - state->block) + 1);
		state->in_long_line = false;
	}
	if (at > state->block || size < BLOCK_SIZE)
		return (size_t)(at - state->block);
	state->in_long_line = true;
	return size;
}

static void read_on(struct fr_perf_map_state *state, const struct fr_file *file)
{
	uint64_t most = FR_HOOK_VALUE("perf-map.hurried") ? FR_MIB : UNREAD_MAX;

	if (file->size - state->done > most) {
		state->done = file->size - most;
		state->in_long_line = true;
	}
	for (size_t taken = 1; taken && state->done < file->size; state->done += taken) {
		size_t size = FR_MIN(file->size - state->done, BLOCK_SIZE);

		taken = fr_file_read(file, state->done, state->block, size)
				? take_lines(state, size)
				: 0;
	}
	fr_ranges_rest(&state->ranges);
	memset(state->answers, 0, sizeof(state->answers));
	state->proof = proof_of(state, file);
	state->stamp = file->stamp;
	state->inode = file->status.st_ino;
	state->size = file->size;
}

bool fr_perf_map_update(struct fr_perf_map *map)
{
	struct fr_file file;
	bool afresh;

	if (!open_map(map, &file))
		return false;
	afresh = !map->state || !has_only_grown(map->state, &file);
	if (afresh) {
		fr_perf_map_free(map);
		map->state = fr_pages_alloc(sizeof(*map->state));
	}
	if (map->state && map->state->stamp != file.stamp)
		read_on(map->state, &file);
	fr_file_close(&file);
	return afresh;
}

uint64_t fr_perf_map_find(struct fr_perf_map *map, uint64_t address)
{
	struct answer *answer;

	if (!map->state)
		return 0;
	answer = &map->state->answers[fr_hash_mix(0, address) % ANSWERS];
	if (answer->address != address || !address)
		*answer = (struct answer){ address, fr_ranges_find(&map->state->ranges, address) };
	return answer->line;
}

/* Most lines are short, so the first try reads little. */
static bool read_line(char *block, const struct fr_file *file, uint64_t offset, struct line *out)
{
	for (size_t most = BLOCK_SIZE / 64; most <= BLOCK_SIZE && offset < file->size; most *= 64) {
		size_t size = FR_MIN(file->size - offset, most);
		const char *newline =
			fr_file_read(file, offset, block, size) ? memchr(block, '\n', size) : NULL;

		if (newline)
			return parse_line(block, newline, out);
	}
	return false;
}

const char *fr_perf_map_name(struct fr_perf_map *map, uint64_t address)
{
	uint64_t number = fr_perf_map_find(map, address);
	struct fr_file file;
	struct line line;
	bool found;

	if (!number || !open_map(map, &file))
		return NULL;
	found = read_line(map->state->block, &file, number - 1, &line);
	fr_file_close(&file);
	if (!found || address < line.start || address >= line.end)
		return NULL;
	if (line.length > NAME_MAX_BYTES)
		line.length = fr_text_boundary(line.name, NAME_MAX_BYTES);
	map->state->block[(size_t)(line.name - map->state->block) + line.length] = '\0';
	return *line.name ? line.name : NULL;
}

void fr_perf_map_free(struct fr_perf_map *map)
{
	if (map->state)
		fr_ranges_free(&map->state->ranges);
	fr_pages_free(map->state, sizeof(*map->state));
	map->state = NULL;
}
