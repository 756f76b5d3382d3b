/* tests/unit/jfr/sample.c - see sample.h. */
#include "tests/unit/jfr/sample.h"

#include <math.h>
#include <stdio.h>

#define SECOND 1000000000L
#define CHUNK_NS (10 * SECOND)
#define LABELS 16
#define FRAME_CPP 4

enum {
	T_THREAD = T_FIRST_FREE,
	T_SYMBOL,
	T_CLASS,
	T_METHOD,
	T_FRAME_TYPE,
	T_STACK,
	T_FRAME,
	E_RECORDING,
	E_MODULE,
	E_LOSS,
	E_THROTTLED,
	E_CRASH,
	E_SETTING,
	E_USERS = 64,
};

#define THREAD FIELD("eventThread", T_THREAD, POOLED)
#define STACK FIELD("stackTrace", T_STACK, POOLED)

static const struct type_spec types[] = {
	{ E_USERS,
	  "app.Request",
	  EVENT,
	  { START_TIME, DURATION, THREAD, STACK, FIELD("id", T_LONG),
	    FIELD("size", T_LONG, PLAIN, A_AMOUNT, "BYTES"), FIELD("path", T_STRING) } },
	{ E_USERS + 1,
	  "app.Odd",
	  EVENT,
	  { START_TIME, FIELD("type", T_STRING), FIELD("real", T_DOUBLE),
	    FIELD("big", T_LONG, PLAIN, A_UNSIGNED), FIELD("small", T_INT), FIELD("ok", T_BOOLEAN),
	    FIELD("wait", T_LONG, PLAIN, A_TIMESPAN, "NANOSECONDS"),
	    FIELD("at", T_LONG, PLAIN, A_TIMESTAMP, "TICKS") } },
	{ T_THREAD,
	  "java.lang.Thread",
	  VALUE,
	  { FIELD("osName", T_STRING), FIELD("osThreadId", T_LONG), FIELD("javaName", T_STRING),
	    FIELD("javaThreadId", T_LONG), FIELD("processId", T_LONG) } },
	{ T_SYMBOL, "jdk.types.Symbol", SIMPLE, { FIELD("string", T_STRING) } },
	{ T_CLASS,
	  "java.lang.Class",
	  VALUE,
	  { FIELD("name", T_SYMBOL, POOLED), FIELD("modifiers", T_INT) } },
	{ T_METHOD,
	  "jdk.types.Method",
	  VALUE,
	  { FIELD("type", T_CLASS, POOLED), FIELD("name", T_SYMBOL, POOLED),
	    FIELD("descriptor", T_SYMBOL, POOLED), FIELD("modifiers", T_INT),
	    FIELD("hidden", T_BOOLEAN) } },
	{ T_FRAME_TYPE, "jdk.types.FrameType", SIMPLE, { FIELD("description", T_STRING) } },
	{ T_FRAME,
	  "jdk.types.StackFrame",
	  VALUE,
	  { FIELD("method", T_METHOD, POOLED), FIELD("lineNumber", T_INT),
	    FIELD("bytecodeIndex", T_INT), FIELD("type", T_FRAME_TYPE, POOLED) } },
	{ T_STACK,
	  "jdk.types.StackTrace",
	  VALUE,
	  { FIELD("truncated", T_BOOLEAN), FIELD("frames", T_FRAME, ARRAY) } },
	{ E_RECORDING,
	  "flightrec.Recording",
	  EVENT,
	  { START_TIME, FIELD("id", T_STRING), FIELD("service", T_STRING), FIELD("host", T_STRING),
	    FIELD("pid", T_LONG) } },
	{ E_MODULE, "flightrec.Module", EVENT, { START_TIME, FIELD("path", T_STRING) } },
	{ E_LOSS,
	  "flightrec.Loss",
	  EVENT,
	  { START_TIME, DURATION, THREAD, FIELD("count", T_LONG), FIELD("cause", T_STRING) } },
	{ E_THROTTLED,
	  "flightrec.Throttled",
	  EVENT,
	  { START_TIME, FIELD("type", T_STRING), FIELD("count", T_LONG) } },
	{ E_CRASH,
	  "flightrec.Crash",
	  EVENT,
	  { START_TIME, THREAD, STACK, FIELD("signalName", T_STRING),
	    FIELD("address", T_LONG, PLAIN, A_ADDRESS) } },
	{ E_SETTING, "jdk.ActiveSetting", EVENT, { START_TIME, FIELD("id", T_LONG) } },
};

static uint64_t request_id(const struct sample *sample)
{
	return E_USERS + sample->pid % 2;
}

static uint64_t odd_id(const struct sample *sample)
{
	return E_USERS + 1 - sample->pid % 2;
}

static void add_named(struct fr_bytes *out, const struct sample *sample, const char *what,
		      uint64_t number)
{
	char text[128];

	snprintf(text, sizeof(text), "%s-%s%lu", sample->service, what, number);
	fr_jfr_add_string(out, text);
}

static void add_constants(struct builder *builder, const struct sample *sample, uint64_t index)
{
	struct fr_jfr_pool pools[T_FRAME] = { 0 };
	struct fr_bytes *out;

	for (uint64_t type = 0; type < FR_COUNT(pools); type++)
		pools[type].type = type;
	for (uint64_t key = index * LABELS + 1; key <= (index + 1) * LABELS; key++)
		add_named(fr_jfr_add_constant(&pools[T_STRING], key), sample, "path", key - 1);
	for (uint64_t key = 1; key <= 2; key++) {
		out = fr_jfr_add_constant(&pools[T_THREAD], key);
		add_named(out, sample, "thread", key);
		ADD(out, sample->pid + key, FR_JFR_NULL, 0, sample->pid);
		ADD(fr_jfr_add_constant(&pools[T_METHOD], key), 1, 2 + key, 2, 0, false);
		ADD(fr_jfr_add_constant(&pools[T_STACK], key), false, 1, key, 0, 0x1a2b, FRAME_CPP);
	}
	fr_jfr_add_string(fr_jfr_add_constant(&pools[T_SYMBOL], 1), "libapp.so");
	fr_jfr_add_string(fr_jfr_add_constant(&pools[T_SYMBOL], 2), "()V");
	add_named(fr_jfr_add_constant(&pools[T_SYMBOL], 3), sample, "work", 1);
	fr_jfr_add_string(fr_jfr_add_constant(&pools[T_SYMBOL], 4), "_ZN3app4failEv");
	ADD(fr_jfr_add_constant(&pools[T_CLASS], 1), 1, 0);
	fr_jfr_add_string(fr_jfr_add_constant(&pools[T_FRAME_TYPE], FRAME_CPP), "C++");
	builder_checkpoint(builder, pools, FR_COUNT(pools));
}

static void add_requests(struct fr_bytes *out, const struct sample *sample, uint64_t index,
			 uint64_t ticks)
{
	for (uint64_t thread = 1; thread <= 2; thread++) {
		for (uint64_t i = thread - 1; i < sample->requests; i += 2) {
			size_t start = fr_jfr_begin_record(out, request_id(sample));

			ADD(out, ticks + i * (CHUNK_NS / sample->requests), 1250000, thread,
			    i % 10 == 0, index * sample->requests + i, 1536, FR_JFR_POOLED,
			    index * LABELS + i % LABELS + 1);
			fr_jfr_end_record(out, start);
		}
	}
}

static void add_odd(struct fr_bytes *out, const struct sample *sample, uint64_t ticks)
{
	static const struct {
		const char *text;
		double real;
	} values[] = {
		{ NULL, NAN },
		{ "", -INFINITY },
		{ "\x1b[2J\n\"\\\xc2\x9b\xe2\x80\xae", 0.1 + 0.2 },
		{ "\xff\u00e9\xed\xa0\x80\xe2\x82", -0.0 },
	};

	for (size_t i = 0; i < FR_COUNT(values); i++) {
		size_t start = fr_jfr_begin_record(out, odd_id(sample));
		uint64_t bits;

		ADD(out, ticks + 1000 * (i + 1));
		fr_jfr_add_string(out, values[i].text);
		memcpy(&bits, &values[i].real, sizeof(bits));
		add_big_endian(out, bits, sizeof(bits));
		ADD(out, UINT64_MAX, (uint32_t)-7, true, 90 * SECOND, ticks + SECOND);
		fr_jfr_end_record(out, start);
	}
}

static void add_descriptions(struct fr_bytes *out, const struct sample *sample, uint64_t ticks)
{
	size_t start = fr_jfr_begin_record(out, E_RECORDING);

	ADD(out, ticks);
	add_named(out, sample, "id", sample->pid);
	fr_jfr_add_string(out, sample->service);
	fr_jfr_add_string(out, "box");
	ADD(out, sample->pid);
	fr_jfr_end_record(out, start);

	start = fr_jfr_begin_record(out, E_MODULE);
	ADD(out, ticks);
	fr_jfr_add_string(out, "/lib/libapp.so");
	fr_jfr_end_record(out, start);
}

static void add_ending(struct fr_bytes *out, const struct sample *sample, uint64_t ticks)
{
	size_t start = fr_jfr_begin_record(out, E_SETTING);

	ADD(out, ticks - 4000, request_id(sample));
	fr_jfr_end_record(out, start);

	start = fr_jfr_begin_record(out, E_LOSS);
	ADD(out, ticks - 3000, 500, 1, 12);
	fr_jfr_add_string(out, "overwritten");
	fr_jfr_end_record(out, start);

	start = fr_jfr_begin_record(out, E_THROTTLED);
	ADD(out, ticks - 2000);
	fr_jfr_add_string(out, "app.Request");
	ADD(out, 34);
	fr_jfr_end_record(out, start);

	start = fr_jfr_begin_record(out, E_CRASH);
	ADD(out, ticks - 1000, 2, 2);
	fr_jfr_add_string(out, "SIGSEGV");
	ADD(out, 0xdead);
	fr_jfr_end_record(out, start);
}

void sample_chunk(struct builder *builder, const struct sample *sample, uint64_t index)
{
	/* The origin differs by recording, and the first ticks are negative. */
	uint64_t ticks = index * CHUNK_NS - sample->pid;
	struct type_spec declared[FR_COUNT(types)];

	builder_begin(builder, sample->start_s * SECOND + (int64_t)index * CHUNK_NS,
		      (int64_t)ticks);
	builder->header.duration_ns = CHUNK_NS;
	add_requests(&builder->out, sample, index, ticks);
	if (index == 0)
		add_odd(&builder->out, sample, ticks);
	if (index == sample->chunks - 1)
		add_ending(&builder->out, sample, ticks + CHUNK_NS);
	add_descriptions(&builder->out, sample, ticks);
	add_constants(builder, sample, index);
	memcpy(declared, types, sizeof(types));
	declared[0].id = request_id(sample);
	declared[1].id = odd_id(sample);
	builder_finish(builder, declared, FR_COUNT(declared));
}
