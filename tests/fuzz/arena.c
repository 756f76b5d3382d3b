/* tests/fuzz/arena.c - salvages an arena that stray writes have damaged. Salvage may only read it,
 * and whatever it writes must be a chunk without damage.
 *
 * The input is a byte of options and then edits. An edit names a part of the arena that is in use,
 * since most of an arena is zeros that nothing looks at.
 */
#include "checkpoint/type.h"
#include "checkpoint/unwind/demangle.h"
#include "repository/index/summary.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"
#include "tests/unit/jfr/checks.h"

#include <errno.h>
#include <sys/mman.h>

#define PARTS_MAX 64
/* Zeros that run for longer than this end a part. */
#define GAP 256

enum option {
	SEAL_COMMIT = 1, /* mend the checksum afterwards, so that damage gets past it */
	SEAL_CRASH = 2,
	LATER = 4,
};

enum action {
	SET,
	FLIP,
	ADD,
	COPY,
	ACTIONS
};

struct edit {
	uint8_t part;
	uint8_t shape; /* the action, and a length from 1 to 8 */
	uint16_t offset;
	uint64_t value;
} __attribute__((packed));

static struct scene scene;
static uint8_t *memory, *pristine;
static struct fr_region parts[PARTS_MAX];
static size_t part_count;
static struct fr_bytes written;
static int file;

static void add_part(void *start, size_t size)
{
	REQUIRE(part_count < PARTS_MAX && size);
	parts[part_count++] = (struct fr_region){ start, size };
}

/* From the first of a region's last run of data: a pool's entries, and not its hash table. */
static void add_entries(struct fr_region region)
{
	size_t end = region.size, start;

	while (end && !region.start[end - 1])
		end--;
	start = end;
	for (size_t at = end; at && start - at < GAP; at--)
		if (region.start[at - 1])
			start = at - 1;
	start -= start % 8;
	add_part(region.start + start, (end - start + 15) / 8 * 8);
}

static void find_parts(const struct fr_arena *arena)
{
	struct fr_arena_header *header = arena->header;
	struct fr_commit *commit = (struct fr_commit *)arena->journal + header->commits % 2;
	struct fr_crash_record *record = arena->crash;
	struct fr_handle handle;

	add_part(header, offsetof(struct fr_arena_header, losses));
	add_part(header->losses, (FR_LOSS_CAUSES + 1) * sizeof(struct fr_loss));
	add_part(header->losses, sizeof(header->losses));
	add_part(commit, offsetof(struct fr_commit, calibration.segments[3]));
	add_part(commit, sizeof(*commit));
	add_part(record, offsetof(struct fr_crash_record, crash.frames[16]));
	add_part(arena->types, header->types_used);
	add_part(arena->modules.start, 64);
	add_entries(arena->modules);
	add_part(arena->heap.start, GAP);
	add_entries(arena->heap);
	for (int kind = 0; kind < FR_POOL_KINDS; kind++)
		for (int half = 0; half < 2; half++)
			add_entries(arena->pools[kind][half]);
	add_part((void *)arena->states, arena->units * sizeof(*arena->states));
	for (uint32_t unit = 0; fr_buffer_next(arena, &unit, true, &handle);) {
		struct fr_buffer *buffer = fr_buffer_at(arena, handle.unit);

		add_part((void *)&arena->states[handle.unit], sizeof(handle.word));
		add_part(buffer, sizeof(*buffer));
		add_part(buffer->records, (uint32_t)buffer->written);
	}
	add_part(memory, arena->size);
}

static void apply(struct edit edit)
{
	struct fr_region part = parts[edit.part % part_count];
	size_t offset = edit.offset * (part.size / (UINT16_MAX + 1) ?: 1) % part.size;
	size_t room = (size_t)(memory + FR_ARENA_MIN - part.start) - offset;
	size_t length = FR_MIN(edit.shape / ACTIONS % 8 + 1u, room);
	enum action action = edit.shape % ACTIONS;
	uint64_t word = 0;

	if (action == COPY) {
		struct fr_region from = parts[(uint8_t)edit.value % part_count];
		size_t skipped = (uint16_t)(edit.value >> 8) % from.size;

		length = FR_MIN(from.size - skipped, (uint16_t)(edit.value >> 24));
		memmove(part.start + offset, from.start + skipped, FR_MIN(length, room));
		return;
	}
	memcpy(&word, part.start + offset, length);
	word = action == SET ? edit.value : action == FLIP ? word ^ edit.value : word + edit.value;
	memcpy(part.start + offset, &word, length);
}

static void seal(uint8_t options)
{
	const struct fr_arena *arena = &scene.arena;
	struct fr_crash_record *record = arena->crash;
	struct fr_commit commit;
	uint64_t commits;

	if ((options & SEAL_COMMIT) && !fr_journal_read(arena, &commits, &commit))
		fr_journal_commit(arena, commits, &commit);
	if (options & SEAL_CRASH)
		fr_crash_publish(record, record->word);
}

static void check_tail(void)
{
	struct fr_jfr_chunk chunk;
	struct fr_summary summary;
	uint64_t events;

	fuzz_load(file, &written);
	events = require_sound_chunk(written.data, written.size);
	REQUIRE(!fr_jfr_open(&chunk, written.data, written.size));
	REQUIRE(!chunk.header.state && !fr_summary_of(&chunk, &summary));
	REQUIRE((uint64_t)summary.events == events && !strcmp(summary.id, scene.identity.id));
	/* Printing is what follows the keys. */
	print_events(&chunk);
	REQUIRE(!chunk.err);
	fr_summary_free(&summary);
	fr_jfr_close(&chunk);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	uint8_t options = size ? data[0] : 0;
	struct fr_arena arena;
	struct fr_salvage salvage = { &arena, &scene.identity, FR_DRAIN_SALVAGE, NULL, NULL };
	struct edit edit;
	int result;

	REQUIRE(!mprotect(memory, FR_ARENA_MIN, PROT_READ | PROT_WRITE));
	memcpy(memory, pristine, FR_ARENA_MIN);
	for (size_t at = 1; at + sizeof(edit) <= size; at += sizeof(edit)) {
		memcpy(&edit, data + at, sizeof(edit));
		apply(edit);
	}
	seal(options);
	REQUIRE(!mprotect(memory, FR_ARENA_MIN, PROT_READ));

	/* A crash handler has its own view of the arena; recovery must open it. */
	arena = scene.arena;
	if (options & LATER) {
		if (fr_arena_open(&arena, memory, FR_ARENA_MIN))
			return;
		salvage.mode = FR_DRAIN_SALVAGE_LATER;
		salvage.demangle = fr_demangle;
	}
	salvage.crash = fr_crash_read(&arena);
	fuzz_fill(file, "", 0);
	result = fr_salvage_tail(&salvage, file);
	REQUIRE(result >= 0 || result == -EBADMSG);
	if (result > 0)
		check_tail();
}

/* Or the edits would be made to an arena that salvage gets nothing from. */
static void require_whole_scene(void)
{
	struct fr_summary summary;
	int64_t events = 0;

	REQUIRE(!fr_summary_read(scene.tail.data, scene.tail.size, &summary));
	for (size_t i = 0; i < summary.type_count; i++)
		if (!strncmp(summary.types[i].name, "fuzz.", strlen("fuzz.")))
			events += summary.types[i].count;
	REQUIRE(events == SCENE_EVENTS && summary.lost == SCENE_LOST && summary.crashed);
	fr_summary_free(&summary);
}

void fuzz_start(void)
{
	scene_build(&scene);
	require_whole_scene();
	memory = (uint8_t *)scene.arena.header;
	pristine = fuzz_copy(memory, FR_ARENA_MIN, 0);
	file = fuzz_memory_file();
	find_parts(&scene.arena);
	for (size_t part = 0; part < part_count; part++) {
		struct edit edit = { (uint8_t)part, FLIP + 7 * ACTIONS, 24, 1 };
		uint8_t seed[1 + sizeof(edit)] = { SEAL_COMMIT | SEAL_CRASH | part % 2 * LATER };

		memcpy(seed + 1, &edit, sizeof(edit));
		fuzz_seed(seed, sizeof(seed));
	}
}
