/* tests/fuzz/scene.c - see scene.h. */
#include "tests/fuzz/scene.h"

#include "checkpoint/live.h"
#include "checkpoint/registry.h"
#include "checkpoint/unwind/unwind.h"
#include "profiler/sample.h"
#include "recorder/settings.h"
#include "storage/epoch.h"
#include "tests/fuzz/fuzz.h"

#include <sanitizer/lsan_interface.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

/* No 32-bit offset reaches past it. */
#define GUARD_SIZE (4096 * FR_MIB)
#define EVENTS_PER_ROUND 5

FREC_EVENT(numbers, "fuzz.Numbers", FREC_TIMED, FREC_BOOL(b), FREC_I32(i), FREC_I64(l), FREC_U32(u),
	   FREC_U64(w), FREC_F64(f), FREC_SIZE(size), FREC_NANOS(wait), FREC_ADDR(at));
FREC_EVENT(strings, "fuzz.Strings", FREC_INSTANT, FREC_STR(text), FREC_STRN(part), FREC_LABEL(tag));
FREC_EVENT(traced, "fuzz.Traced", FREC_INSTANT | FREC_STACK, FREC_LABEL(tag));
FREC_EVENT(integers, "fuzz.Integers", FREC_INSTANT, FREC_I32(i), FREC_U64(w));
FREC_EVENT(bare, "fuzz.Bare", FREC_INSTANT);
FREC_EVENT(limited, "fuzz.Limited", FREC_INSTANT);

void __real_fr_symbols_find(struct fr_symbols *symbols, uint32_t number,
			    const struct fr_module *module, uint64_t offset,
			    struct fr_function *out);
void __wrap_fr_symbols_find(struct fr_symbols *symbols, uint32_t number,
			    const struct fr_module *module, uint64_t offset,
			    struct fr_function *out);

/* Sorting this program's symbols anew would take most of each input's time. */
void __wrap_fr_symbols_find(struct fr_symbols *symbols, uint32_t number,
			    const struct fr_module *module, uint64_t offset,
			    struct fr_function *out)
{
	static struct fr_symbols kept;

	(void)symbols;
	/* It hangs from pages that were mapped before any input, where no leak checker looks. */
	__lsan_disable();
	__real_fr_symbols_find(&kept, number, module, offset, out);
	__lsan_enable();
}

static void emit_rounds(unsigned rounds)
{
	static const char *const texts[] = { "plain", "", NULL, "caf\u00e9 \"quoted\"\n" };

	for (unsigned i = 0; i < rounds; i++) {
		const char *text = texts[i % FR_COUNT(texts)];

		FREC_END(numbers, FREC_BEGIN(numbers), i % 2, -1, INT64_MIN, i, UINT64_MAX, 0.5,
			 4096, 1000, texts);
		FREC_EMIT(strings, text, "counted", i % 8, text);
		FREC_EMIT(traced, "label");
		FREC_EMIT(integers, -1, i);
		FREC_EMIT(bare);
	}
}

/* One record of each shape that the profiler has, and two live blocks that share frames. */
static void emit_samples(struct scene *scene, const struct fr_author *other)
{
	static struct fr_scratch scratch;
	struct fr_constant stack = fr_stack_take(&scratch, __builtin_return_address(0), NULL);
	struct fr_live_block block = { 4096, 10, 1000, fr_ticks(), *other };
	struct fr_live *live = fr_live_open(&scene->arena);
	const struct fr_sample samples[] = {
		{ FR_ID_CPU_SAMPLE, fr_ticks(), .stack = &stack,
		  FR_VALUES({ FR_STATE_DEFAULT }, { 1000 }) },
		{ FR_ID_WALL_SAMPLE, fr_ticks(), .author = other, .stack = &stack,
		  FR_VALUES({ FR_STATE_SLEEPING }, { 1 }, { 1000 }) },
		{ FR_ID_ALLOCATION, fr_ticks(), .stack = &stack,
		  FR_VALUES({ 4096 }, { 10 }, { 1000 }) },
		{ FR_ID_LOCK_WAIT, fr_ticks(), fr_ticks(), .stack = &stack, FR_VALUES({ 4096 }) },
		{ FR_ID_UNSAMPLED, fr_ticks(), .author = other, FR_VALUES({ .s = "cause" }),
		  .strings = 1 },
		{ FR_ID_THREAD_LOAD, fr_ticks(), FR_VALUES({ .f = 0.5 }, { .f = 0.25 }) },
	};

	for (size_t i = 0; i < FR_COUNT(samples); i++)
		fr_sample_emit(&samples[i]);
	REQUIRE(live && fr_live_add(live, &block, &stack) == 0);
	stack = fr_stack_of(scratch.frames + 1, stack.size / sizeof(fr_frame) - 2);
	REQUIRE(fr_live_add(live, &block, &stack) == 1);
	fr_live_close(live);
}

static void flush(struct fr_drain *drain, struct fr_bytes *chunk)
{
	fr_drain_begin(drain, true);
	while (fr_drain_next(drain, FR_MIB) > 0) {
		REQUIRE(fr_bytes_room(chunk, FR_JFR_HEADER_SIZE));
		chunk->size = drain->out_offset;
		REQUIRE(fr_bytes_append(chunk, drain->out.data, drain->out.size));
		fr_drain_commit(drain);
		fr_jfr_header_encode(&drain->header, chunk->data);
	}
}

static void record_crash(const struct fr_arena *arena, const struct fr_author *author)
{
	struct fr_crash_record *record = arena->crash;
	struct fr_walk walk = { .frames = record->crash.frames, .max = FR_FRAMES_MAX };
	struct fr_unwinder unwinder = { 0 };

	record->crash =
		(struct fr_crash){ .signal = SIGSEGV, .ticks = fr_ticks(), .thread = *author };
	fr_unwind_caller(&unwinder, __builtin_return_address(0), &walk);
	REQUIRE(walk.count);
	record->crash.frame_count = walk.count;
	fr_crash_publish(record, FR_CRASH_FATAL);
}

static void open_arena(struct scene *scene)
{
	static struct fr_settings settings;
	uint8_t *guarded = mmap(NULL, FR_ARENA_MIN + 2 * GUARD_SIZE, PROT_NONE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	REQUIRE(guarded != MAP_FAILED &&
		!mprotect(guarded + GUARD_SIZE, FR_ARENA_MIN, PROT_READ | PROT_WRITE));
	fr_settings_init(&settings);
	REQUIRE(!fr_settings_parse(&settings, "fuzz.Limited.rate=0", false) && !fr_unwind_init());
	fr_clock_choose(true);
	fr_identity_stamp(&scene->identity, 0);
	memcpy(scene->identity.service, "fuzz", sizeof("fuzz"));
	fr_arena_format(&scene->arena, guarded + GUARD_SIZE, FR_ARENA_MIN, &scene->growth);
	fr_drain_format(&scene->arena, &scene->identity, fr_clock_sample());
	fr_registry_attach(&scene->arena);
	fr_epoch_open(&scene->arena);
	fr_registry_apply(&settings.rules);
}

static void salvage_tail(struct scene *scene)
{
	struct fr_salvage salvage = { &scene->arena, &scene->identity, FR_DRAIN_SALVAGE, NULL,
				      fr_crash_read(&scene->arena) };
	int fd = fuzz_memory_file();

	REQUIRE(salvage.crash && fr_salvage_tail(&salvage, fd) == 1);
	fuzz_load(fd, &scene->tail);
	close(fd);
}

void scene_build(struct scene *scene)
{
	static const struct fr_author other = { 1000, 1000, "other" };
	static struct fr_drain drain;

	open_arena(scene);
	REQUIRE(!fr_drain_open(&drain, &scene->arena, &scene->identity, FR_DRAIN_LIVE, NULL));
	for (int i = 0; i < 3; i++) {
		emit_rounds(1);
		fr_epoch_count_loss(NULL, FR_LOSS_NESTING, fr_ticks());
		flush(&drain, &scene->chunk);
	}
	fr_drain_close(&drain);

	emit_rounds(SCENE_EVENTS / EVENTS_PER_ROUND - 2);
	fr_epoch_shift();
	emit_rounds(2);
	FREC_EMIT(limited);
	emit_samples(scene, &other);
	for (int cause = 0; cause < SCENE_LOST; cause++)
		fr_epoch_count_loss(cause % 2 ? NULL : &other, (enum fr_loss_cause)cause,
				    fr_ticks());
	record_crash(&scene->arena, &other);
	fr_registry_apply(NULL);
	fr_epoch_set(FR_EPOCH_OFF);
	salvage_tail(scene);
}
