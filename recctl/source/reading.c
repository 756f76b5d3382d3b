/* recctl/source/reading.c - see reading.h. */
#include "recctl/source/reading.h"

#include "checkpoint/unwind/demangle.h"
#include "recctl/report.h"
#include "repository/dump.h"
#include "repository/salvage.h"
#include "repository/snapshot.h"
#include "repository/store.h"
#include "storage/sort.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHORT_PATIENCE (50 * FR_MILLISECOND)
#define TRIES 20

static void drop_tail(struct reading *reading)
{
	fr_close(reading->tail);
	reading->tail = -1;
}

/* Salvage dates the census by the last commit, which in a quiet process may be long ago. */
static void advance_to_now(const struct fr_arena *copy, uint64_t commits, struct fr_commit commit)
{
	uint64_t age = (uint64_t)fr_clock_read(CLOCK_REALTIME) - (uint64_t)commit.header.start_ns;

	commit.header.duration_ns = FR_MAX(commit.header.duration_ns, (int64_t)age);
	fr_journal_commit(copy, commits, &commit);
}

/* Salvage writes nothing without an event, but a chunk also names the process and its types. */
static int write_empty_chunk(const struct fr_salvage *salvage, int fd)
{
	struct fr_drain *drain = must(malloc(sizeof(*drain)));
	int result = fr_drain_open(drain, salvage->arena, salvage->identity, salvage->mode, NULL);

	if (!result) {
		fr_drain_end_chunk(drain, drain->commit.wall_offset);
		drain->must_write = true;
		result = fr_drain_next(drain, 0);
	}
	if (result > 0)
		result = fr_write_at(fd, drain->out.data, drain->out.size, drain->out_offset);
	if (!result)
		result = fr_chunk_write_header(fd, &drain->header);
	fr_drain_close(drain);
	free(drain);
	return result ? result : 1;
}

static int salvage_in_memory(struct reading *reading, const struct fr_arena *arena)
{
	const struct fr_found *recording = &reading->recording;
	struct fr_salvage salvage = { arena, &recording->identity, FR_DRAIN_SALVAGE_LATER,
				      fr_demangle, recording->alive ? NULL : fr_crash_read(arena) };
	struct fr_commit commit;
	uint64_t commits;
	int result;

	if (!fr_journal_read(arena, &commits, &commit))
		return -EBADMSG;
	if (reading->flushed)
		advance_to_now(arena, commits, commit);
	reading->tail = memfd_create("tail", MFD_CLOEXEC);
	result = reading->tail < 0 ? -errno : fr_salvage_tail(&salvage, reading->tail);
	if (!result && reading->no_chunk)
		result = write_empty_chunk(&salvage, reading->tail);
	if (result <= 0)
		drop_tail(reading);
	if (result < 0)
		return result;
	reading->last = commit.chunk - !commit.header.size;
	reading->cut = commit.header;
	reading->cut.state = 0;
	return 0;
}

static int read_arena(struct reading *reading, const struct scope *scope)
{
	struct fr_folder folder = scope_folder(scope, &reading->recording);
	struct fr_arena arena;
	int err = fr_snapshot_take(&folder, &arena);

	if (!err)
		err = salvage_in_memory(reading, &arena);
	fr_snapshot_free(&arena);
	fr_folder_close(&folder);
	return err;
}

/* Only saves waiting for an answer, so a pid from another namespace does no harm. */
static bool looks_stopped(pid_t pid)
{
	char path[32], line[128] = "";
	const char *state;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0)
		fr_read_at(fd, line, sizeof(line) - 1, 0);
	fr_close(fd);
	state = strrchr(line, ')');
	return state && (!strncmp(state, ") T", 3) || !strncmp(state, ") t", 3));
}

/* The process may be rewriting the header, so it counts once two reads agree. */
static bool read_steady_header(int fd, struct fr_jfr_header *header)
{
	uint8_t bytes[2][FR_JFR_HEADER_SIZE];

	for (int i = 0; i < TRIES; i++) {
		if (fr_read_at(fd, bytes[i % 2], FR_JFR_HEADER_SIZE, 0) != FR_JFR_HEADER_SIZE)
			return false;
		if (i && !memcmp(bytes[0], bytes[1], FR_JFR_HEADER_SIZE))
			break;
	}
	return fr_jfr_header_decode(bytes[0], header);
}

/* A flush ends in the chunk after the last sealed one, unless it left nothing for that. */
static void end_at_flush(struct reading *reading, const struct fr_folder *folder, uint64_t sealed)
{
	struct fr_jfr_header header;
	struct fr_chunk_file file;
	int err = fr_chunk_find(folder, sealed + 1, FR_OPEN, &file);

	reading->last = sealed;
	if (err ? err != -ENOENT : file.stage != FR_OPEN) {
		reading->last++;
	} else if (!err && read_steady_header(file.fd, &header)) {
		reading->last++;
		reading->cut = header;
		reading->cut.state = 0;
	}
	fr_close(file.fd);
}

static bool has_sampled_heap(const struct fr_folder *folder)
{
	struct fr_arena_header header;
	int fd = fr_folder_open_arena(folder, O_RDONLY);
	bool sampled = fd >= 0 && fr_read_at(fd, &header, sizeof(header), 0) == sizeof(header) &&
		       header.heap_sampled;

	fr_close(fd);
	return sampled;
}

/* A cleaner has removed the open chunk. The process still has it open, and puts it back when it
 * seals it. */
static void ask_for_removed_chunk(struct reading *reading, const struct scope *scope)
{
	const char *text;

	if (scope_ask(scope, &reading->recording, FR_VERB_SEAL, "", READING_PATIENCE, &text))
		return;
	reading->last = strtoull(text, NULL, 10);
	reading->cut.size = 0;
	drop_tail(reading);
}

/* The arena is read too if there is no open chunk, to learn whether there should be one; and for a
 * census of the heap, which the process takes only when it ends a chunk. If it is too busy to be
 * copied, it does that often enough. */
static void take_flush(struct reading *reading, const struct scope *scope, uint64_t sealed)
{
	struct fr_folder folder = scope_folder(scope, &reading->recording);
	bool enough;

	reading->flushed = true;
	end_at_flush(reading, &folder, sealed);
	reading->no_chunk = !fr_chunk_exists(&folder, reading->last, FR_OPEN);
	enough = reading->last > sealed && !has_sampled_heap(&folder);
	for (int i = 0; i < TRIES && !enough; i++)
		enough = read_arena(reading, scope) != -EAGAIN;
	if (reading->cut.size && !fr_chunk_exists(&folder, reading->last, FR_OPEN))
		ask_for_removed_chunk(reading, scope);
	fr_folder_close(&folder);
}

/* A process that is too busy to answer is too busy to be copied, so the two take turns. */
static int reach_live(struct reading *reading, const struct scope *scope, int64_t *patience)
{
	const struct fr_found *recording = &reading->recording;
	int err = -EAGAIN;

	if (looks_stopped(recording->identity.pid) && !read_arena(reading, scope))
		return 0;
	for (int i = 0; i < TRIES && err == -EAGAIN; i++) {
		const char *text;

		err = scope_ask(scope, recording, FR_VERB_FLUSH, "",
				i ? READING_PATIENCE : *patience, &text);
		if (!err) {
			take_flush(reading, scope, strtoull(text, NULL, 10));
			return 0;
		}
		if (err == -ETIMEDOUT)
			*patience = SHORT_PATIENCE;
		err = read_arena(reading, scope);
	}
	return err;
}

static bool has_crash_dump(const struct scope *scope, const struct fr_identity *identity)
{
	int dumps = fr_open_dir_at(scope->repository, FR_DUMPS_DIR);
	bool found = fr_exists_at(dumps, fr_dump_name("crash", identity->id, 0).text);

	fr_close(dumps);
	return found;
}

/* One that has ended meanwhile took its arena with it, and left its events in chunks. So did one
 * that has written its crash dump, though it lives on while the kernel writes its core. */
static bool is_still_recording(const struct reading *reading, const struct scope *scope)
{
	struct fr_folder folder = scope_folder(scope, &reading->recording);
	struct fr_found now;

	fr_survey_one(folder.dirs[folder.dirs[FR_HOME] >= 0 ? FR_HOME : FR_SHADOW],
		      reading->recording.identity.id, FR_HOME, &now);
	fr_folder_close(&folder);
	return now.known && now.alive && now.state == FR_LIVE &&
	       !has_crash_dump(scope, &now.identity);
}

void reading_open(struct reading *reading, const struct scope *scope,
		  const struct fr_found *recording, int64_t *patience)
{
	int err;

	*reading = (struct reading){
		.recording = *recording, .folder = { { -1, -1 } }, .last = UINT64_MAX, .tail = -1
	};
	if (recording->state != FR_LIVE || !recording->known)
		return;
	err = recording->alive ? reach_live(reading, scope, patience) : read_arena(reading, scope);
	if (!err || (err == -ENOENT && !is_still_recording(reading, scope)))
		return;
	reading->trouble = true;
	report(0, "the last events of process %d are missing: %sits arena cannot be read: %s",
	       recording->identity.pid, recording->alive ? "it does not answer, and " : "",
	       err == -EBADMSG || err == -EINVAL ? "it is damaged" : strerror(-err));
}

static int load(const struct fr_folder *folder, uint64_t number, bool repair,
		struct fr_bytes *chunk, enum fr_stage *stage)
{
	struct fr_chunk_file file;
	int err = fr_chunk_find(folder, number, FR_OPEN, &file);

	*stage = file.stage;
	if (!err)
		err = fr_chunk_load(&file, repair, chunk);
	fr_close(file.fd);
	return err;
}

/* The file's own header may be a flush behind the commit, or by now far ahead of it. */
int reading_load_cut(const struct fr_folder *folder, uint64_t number,
		     const struct fr_jfr_header *cut, struct fr_bytes *chunk)
{
	uint64_t size = cut->size;
	struct fr_chunk_file file;
	int err = fr_chunk_find(folder, number, FR_OPEN, &file);

	fr_bytes_clear(chunk);
	if (!err && file.stage == FR_STORED)
		err = fr_chunk_load(&file, false, chunk);
	else if (!err && size <= INT32_MAX)
		chunk->size = (size_t)FR_MAX(
			fr_read_at(file.fd, must(fr_bytes_room(chunk, size)), size, 0), 0);
	fr_close(file.fd);
	if (!err && (chunk->size < size || size < FR_JFR_HEADER_SIZE))
		err = -EBADMSG;
	if (!err) {
		fr_jfr_header_encode(cut, chunk->data);
		chunk->size = size;
	}
	return err;
}

static bool is_unwanted(struct reading *reading, uint64_t number)
{
	const uint64_t *unwanted = (const uint64_t *)reading->unwanted.data;
	size_t count = reading->unwanted.size / sizeof(*unwanted);

	while (reading->next_unwanted < count && unwanted[reading->next_unwanted] < number)
		reading->next_unwanted++;
	return reading->next_unwanted < count && unwanted[reading->next_unwanted] == number;
}

static int next_file(struct reading *reading, struct fr_bytes *chunk)
{
	const uint64_t *numbers = (const uint64_t *)reading->numbers.data;

	while (reading->next < reading->numbers.size / sizeof(*numbers) &&
	       numbers[reading->next] <= reading->last) {
		uint64_t number = numbers[reading->next++];
		bool cut = number == reading->last && reading->cut.size;
		enum fr_stage stage = FR_SEALED;
		int err;

		if (is_unwanted(reading, number)) {
			reading->number = reading->passed = number;
			reading->size = UINT64_MAX;
			continue;
		}
		if (cut)
			err = reading_load_cut(&reading->folder, number, &reading->cut, chunk);
		else
			err = load(&reading->folder, number, !reading->recording.alive, chunk,
				   &stage);
		/* Retention took it, or it has not had its first flush. */
		if (err == -ENOENT || (err == -EBADMSG && stage == FR_OPEN))
			continue;
		reading->number = number;
		reading->kind = cut || stage == FR_OPEN ? CHUNK_CUT : CHUNK_SEALED;
		reading->size = err ? 0 : chunk->size;
		return err ? err : 1;
	}
	return 0;
}

/* A listing can miss a chunk that is being renamed, but a search by number cannot. */
static void add_unlisted(struct reading *reading)
{
	struct fr_bytes *numbers = &reading->numbers;
	size_t listed = numbers->size / sizeof(uint64_t);
	uint64_t below = 0;

	for (size_t i = 0; i <= listed && below < reading->last; i++) {
		uint64_t above = i < listed ? ((uint64_t *)numbers->data)[i] : UINT64_MAX;

		for (uint64_t number = FR_MIN(above - 1, reading->last);
		     number > below && fr_chunk_exists(&reading->folder, number, FR_OPEN); number--)
			fr_bytes_append(numbers, &number, sizeof(number));
		below = above;
	}
	fr_sort_by_first_word(numbers->data, numbers->size / sizeof(uint64_t), 1);
}

void reading_will_follow(struct reading *reading)
{
	if (reading->flushed)
		drop_tail(reading);
}

int reading_next(struct reading *reading, const struct scope *scope, struct fr_bytes *chunk)
{
	struct fr_chunk_file tail = { .fd = reading->tail, .stage = FR_SEALED };
	int result;

	if (reading->skipped)
		return 0;
	if (!reading->begun) {
		reading->begun = true;
		reading->folder = scope_folder(scope, &reading->recording);
		fr_folder_pin(&reading->folder);
		fr_chunk_numbers(&reading->folder, FR_OPEN, &reading->numbers);
		if (reading->recording.alive)
			add_unlisted(reading);
		if (reading->numbers.failed)
			return -EIO;
	}
	result = next_file(reading, chunk);
	if (result)
		return result;
	fr_folder_close(&reading->folder);
	if (tail.fd < 0)
		return 0;
	reading->tail = -1;
	reading->kind = CHUNK_SALVAGED;
	result = fr_chunk_load(&tail, false, chunk);
	close(tail.fd);
	return result ? result : 1;
}

int reading_follow(struct reading *reading, const struct scope *scope, struct fr_bytes *chunk,
		   size_t *fresh)
{
	struct fr_folder folder = scope_folder(scope, &reading->recording);
	const uint64_t *numbers;
	int found = 0;

	fr_chunk_numbers(&folder, FR_OPEN, &reading->numbers);
	numbers = (const uint64_t *)reading->numbers.data;
	for (size_t i = 0; i < reading->numbers.size / sizeof(*numbers) && !found; i++) {
		uint64_t known = numbers[i] == reading->number ? reading->size : 0;
		enum fr_stage stage;
		int err;

		if (numbers[i] < reading->number || known == UINT64_MAX)
			continue;
		err = load(&folder, numbers[i], false, chunk, &stage);
		if (err && stage == FR_OPEN)
			break; /* In the middle of a flush. */
		found = !err && chunk->size > known;
		*fresh = known;
		reading->number = numbers[i];
		reading->size = stage == FR_OPEN ? chunk->size : UINT64_MAX;
	}
	fr_folder_close(&folder);
	return found;
}

void reading_close(struct reading *reading)
{
	fr_folder_close(&reading->folder);
	fr_close(reading->tail);
	fr_bytes_free(&reading->numbers);
	fr_bytes_free(&reading->unwanted);
}
