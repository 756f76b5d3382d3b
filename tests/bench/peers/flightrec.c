/* tests/bench/peers/flightrec.c - see subject.h. Its settings come from FLIGHTREC. */
#include "subject.h"

#include <flightrec.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NUMBERS FREC_U64(counter), FREC_U32(status), FREC_U32(random)
/* With this many more, a stack has 20 frames: see emit_stack(). */
#define OTHER_FRAMES 7
#define DEPTH (20 - OTHER_FRAMES)
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

FREC_EVENT(three, "bench.Three", FREC_INSTANT, NUMBERS);
FREC_EVENT(string, "bench.String", FREC_INSTANT, NUMBERS, FREC_STR(path));
FREC_EVENT(label, "bench.Label", FREC_INSTANT, NUMBERS, FREC_LABEL(path));
FREC_EVENT(deep, "bench.Deep", FREC_STACK, NUMBERS);
FREC_EVENT(brief, "bench.Brief", FREC_TIMED, NUMBERS);

static frec_event *types[VARIETY_MAX];

static void emit_three(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++)
		FREC_EMIT(three, THREE(i));
}

static void emit_string(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++)
		FREC_EMIT(string, THREE(i), texts[PICK(i)]);
}

static void emit_label(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++)
		FREC_EMIT(label, THREE(i), texts[PICK(i)]);
}

static void emit_brief(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++) {
		frec_ticks began = FREC_BEGIN(brief);

		FREC_END(brief, began, THREE(i));
	}
}

static void emit_types(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++) {
		const struct input *input = &inputs[(uint16_t)i];

		frec_emit(types[PICK(i)],
			  (frec_value[]){ { i }, { input->status }, { input->random } });
	}
}

/* Each bit of `route` chooses one of two calls, so routes differ in nothing but return addresses.
 */
static __attribute__((noinline)) void descend(int depth, unsigned route, uint64_t first,
					      uint64_t end)
{
	if (!depth) {
		for (uint64_t i = first; i < end; i++)
			FREC_EMIT(deep, THREE(i));
	} else if (route & 1) {
		descend(depth - 1, route / 2, first, end);
		__asm__ volatile("nop");
	} else {
		descend(depth - 1, route / 2, first, end);
	}
	KEEP_FRAME();
}

static void emit_stack(uint64_t first, uint64_t end)
{
	descend(DEPTH, 0, first, end);
	KEEP_FRAME();
}

static void emit_stacks(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++)
		descend(DEPTH, PICK(i), i, i + 1);
}

static void only_descend(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++)
		descend(DEPTH, PICK(i), i, i);
}

const struct shape shapes[] = {
	{ "three", emit_three, NULL }, { "string", emit_string, NULL },
	{ "label", emit_label, NULL }, { "brief", emit_brief, NULL },
	{ "stack", emit_stack, NULL }, { "stacks", emit_stacks, only_descend },
	{ "types", emit_types, NULL }, { NULL, NULL, NULL },
};

static void check(int err)
{
	if (err) {
		fprintf(stderr, "subject: %s\n", frec_error());
		exit(1);
	}
}

void start_recording(const struct shape *shape)
{
	for (unsigned i = 0; i < variety && shape->emit == emit_types; i++) {
		char name[32];

		snprintf(name, sizeof(name), "bench.Type%u", i);
		check(frec_define(name, 0, "u64 counter, u32 status, u32 random", &types[i]));
	}
	check(frec_start("bench.Brief.threshold=500ms"));
	if (shape->emit == emit_brief) {
		/* One that is over the threshold shows that the others were not just disabled. */
		frec_ticks began = FREC_BEGIN(brief);

		usleep(600000);
		FREC_END(brief, began, 0, 0, 0);
	}
}

void stop_recording(void)
{
	check(frec_stop());
}
