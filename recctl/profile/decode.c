/* recctl/profile/decode.c - see decode.h. */
#include "recctl/profile/decode.h"

#include "recctl/names.h"
#include "recctl/output/put.h"
#include "recctl/profile/naming.h"
#include "recctl/recording.h"
#include "storage/clock.h"
#include "storage/units.h"

#include <stdlib.h>

#define CPU (1u << PROFILE_CPU)
#define WALL (1u << PROFILE_WALL)
#define HEAP (1u << PROFILE_HEAP)
#define LIVE (1u << PROFILE_LIVE)
#define LOCKS (1u << PROFILE_LOCKS)
#define FAULTS (1u << PROFILE_FAULTS)
#define ALWAYS (~0u)

/* What the writers use when a file does not say. */
#define JVM_PERIOD (20 * FR_MILLISECOND)
#define ASYNC_INTERVAL (10 * FR_MILLISECOND)
#define ASYNC_WALL (50 * FR_MILLISECOND)

static const struct known_type {
	const char *name;
	enum role role;
	unsigned kinds;
} known_types[] = {
	{ "jdk.ExecutionSample", ROLE_EXECUTION, CPU | WALL },
	{ "jdk.NativeMethodSample", ROLE_NATIVE_METHOD, WALL },
	{ "jdk.CPUTimeSample", ROLE_CPU_TIME, CPU },
	{ "profiler.WallClockSample", ROLE_WALL, WALL },
	{ "flightrec.Allocation", ROLE_ALLOCATION, HEAP },
	{ "jdk.ObjectAllocationSample", ROLE_JAVA_ALLOCATION, HEAP },
	{ "jdk.ObjectAllocationInNewTLAB", ROLE_TLAB, HEAP },
	{ "jdk.ObjectAllocationOutsideTLAB", ROLE_TLAB, HEAP },
	{ "profiler.Malloc", ROLE_MALLOC, HEAP },
	{ "flightrec.LiveBlock", ROLE_BLOCK, LIVE },
	{ "jdk.OldObjectSample", ROLE_JAVA_BLOCK, LIVE },
	{ "profiler.LiveObject", ROLE_JAVA_BLOCK, LIVE },
	{ "profiler.NativeLock", ROLE_LOCK, LOCKS },
	{ "jdk.JavaMonitorEnter", ROLE_LOCK, LOCKS },
	{ "jdk.ThreadPark", ROLE_LOCK, LOCKS },
	{ "flightrec.PageFault", ROLE_FAULT, FAULTS },
	{ "jdk.ActiveSetting", ROLE_SETTING, ALWAYS },
	{ "flightrec.HeapCensus", ROLE_CENSUS, LIVE },
	{ "flightrec.Loss", ROLE_LOSS, ALWAYS },
	{ "jdk.DataLoss", ROLE_DATA_LOSS, ALWAYS },
	{ "flightrec.Throttled", ROLE_THROTTLED, ALWAYS },
	{ "flightrec.Overflow", ROLE_OVERFLOW, ALWAYS },
	{ "flightrec.Problem", ROLE_PROBLEM, ALWAYS },
	{ "flightrec.UnsampledThread", ROLE_UNSAMPLED, CPU | WALL },
};

/* The fields that any sample may have. */
struct fields {
	struct fr_jfr_value thread, stack, state, class, file;
	int64_t samples, span, size, tlab, weight, age, address, major;
};

static const struct known_type *known_type(const struct fr_jfr_type *type)
{
	for (size_t i = 0; type->is_event && i < FR_COUNT(known_types); i++)
		if (!strcmp(type->name, known_types[i].name))
			return &known_types[i];
	return NULL;
}

bool is_profile_type(const struct fr_jfr_type *type)
{
	return known_type(type) != NULL;
}

/* In our own recordings. */
static unsigned kinds_recorded_as(const struct fr_jfr_type *type)
{
	const struct known_type *known = known_type(type);

	if (!known || known->role >= ROLE_SETTING)
		return 0;
	if (known->role == ROLE_EXECUTION)
		return CPU;
	return known->kinds == HEAP ? HEAP | LIVE : known->kinds;
}

static bool is(struct fr_jfr_string text, const char *word)
{
	return text.length == strlen(word) && !memcmp(text.bytes, word, text.length);
}

/* "10000000" or "20 ms"; else 0. */
static int64_t period_of(struct fr_jfr_string value)
{
	char text[FR_UNITS_MAX + 2] = "";
	uint64_t ns;

	if (!value.length || value.length >= FR_UNITS_MAX)
		return 0;
	memcpy(text, value.bytes, value.length);
	if (!text[strspn(text, "0123456789")])
		memcpy(text + strlen(text), "ns", 3);
	return fr_parse_duration(text, &ns) || ns > SAMPLE_WEIGHT_MAX ? 0 : (int64_t)ns;
}

void decoder_note_setting(struct decoder *decoder, const struct fr_jfr_event *event)
{
	struct fr_jfr_chunk *chunk = decoder->chunk;
	struct fr_jfr_value fields = fr_jfr_event_value(event);
	struct fr_jfr_string name = fr_jfr_get_string(chunk, fields, "name");
	struct fr_jfr_string value = fr_jfr_get_string(chunk, fields, "value");
	const struct fr_jfr_type *type =
		fr_jfr_type_of(&chunk->schema, (uint64_t)fr_jfr_get_integer(chunk, fields, "id"));

	if (is(name, "enabled") && is(value, "true") && decoder->ours && type) {
		decoder->enabled |= kinds_recorded_as(type);
	} else if (is(name, "interval")) {
		decoder->jvm = false;
		/* Ours is 0 once sampling is off, and samples may still be on their way. */
		if (period_of(value) || !decoder->ours)
			decoder->interval_ns = period_of(value);
	} else if (is(name, "wall")) {
		decoder->wall_ns = period_of(value);
	} else if (is(name, "event")) {
		decoder->wall_mode = is(value, "wall");
	} else if (is(name, "period") && !decoder->ours && period_of(value)) {
		if (type && !strcmp(type->name, "jdk.ExecutionSample"))
			decoder->interval_ns = period_of(value);
		else if (type && !strcmp(type->name, "jdk.NativeMethodSample"))
			decoder->native_ns = period_of(value);
	}
}

static void drop_role(struct decoder *decoder, enum role role)
{
	for (size_t i = 0; i < decoder->roles.size; i++)
		if (decoder->roles.data[i] == role)
			decoder->roles.data[i] = ROLE_NONE;
}

/* A JVM's settings may follow its samples, and it may record one thing in two ways. */
static void survey(struct decoder *decoder)
{
	struct fr_jfr_cursor events = fr_jfr_events(decoder->chunk);
	struct fr_jfr_event event;
	bool seen[ROLES] = { false };

	decoder->jvm = !fr_jfr_type_named(&decoder->chunk->schema, "profiler.Log");
	while (fr_jfr_next_event(decoder->chunk, &events, &event)) {
		seen[decoder->roles.data[event.type->index]] = true;
		if (decoder->roles.data[event.type->index] == ROLE_SETTING)
			decoder_note_setting(decoder, &event);
	}
	if (seen[ROLE_JAVA_ALLOCATION])
		drop_role(decoder, ROLE_TLAB);
	if (!seen[ROLE_CPU_TIME])
		drop_role(decoder, ROLE_CPU_TIME);
}

void decoder_enter(struct decoder *decoder, struct fr_jfr_chunk *chunk, unsigned kinds)
{
	const struct fr_jfr_schema *schema = &chunk->schema;

	decoder->chunk = chunk;
	decoder->ours = fr_jfr_type_named(schema, "flightrec.Recording") != NULL;
	decoder->jvm = decoder->wall_mode = false;
	fr_bytes_clear(&decoder->roles);
	for (size_t i = 0; i < schema->type_count; i++) {
		const struct known_type *known = known_type(&schema->types[i]);
		bool wanted = known && (known->kinds == ALWAYS || (known->kinds & kinds));

		put_char(&decoder->roles, (char)(wanted ? known->role : ROLE_NONE));
	}
	if (decoder->ours)
		drop_role(decoder, ROLE_JAVA_ALLOCATION);
	else
		survey(decoder);
	decoder->cpu_time = decoder->roles.size &&
			    memchr(decoder->roles.data, ROLE_CPU_TIME, decoder->roles.size);
}

static void take_integer(struct fr_jfr_chunk *chunk, const struct fr_jfr_event *event,
			 const struct fr_jfr_value *value, struct fields *fields)
{
	const char *name = value->field->name;
	enum fr_jfr_unit unit = value->field->unit;
	int64_t number = unit == FR_JFR_UNIT_SPAN || unit == FR_JFR_UNIT_TIME
				 ? fr_jfr_value_ns(chunk, value)
				 : value->integer;
	int64_t amount = FR_MIN(FR_MAX(number, 0), SAMPLE_WEIGHT_MAX);

	if (!strcmp(name, "address"))
		fields->address = number;
	else if (!strcmp(name, "samples"))
		fields->samples = amount;
	else if (!strcmp(name, "timeSpan") || !strcmp(name, "samplingPeriod"))
		fields->span = amount;
	else if (!strcmp(name, "size") || !strcmp(name, "allocationSize") ||
		 !strcmp(name, "objectSize"))
		fields->size = amount;
	else if (!strcmp(name, "tlabSize"))
		fields->tlab = amount;
	else if (!strcmp(name, "weight"))
		fields->weight = amount;
	else if (!strcmp(name, "age"))
		fields->age = FR_MAX(number, 0);
	else if (!strcmp(name, "allocationTime") && number > 0 && number < event->start_ns)
		fields->age = event->start_ns - number;
	else if (!strcmp(name, "major"))
		fields->major = number;
}

static void take_fields(struct fr_jfr_chunk *chunk, const struct fr_jfr_event *event,
			struct fields *fields)
{
	struct fr_jfr_items items = fr_jfr_event_value(event).items;
	struct fr_jfr_value value;

	fr_jfr_next(chunk, &items, &value); /* the start time */
	while (fr_jfr_next(chunk, &items, &value)) {
		const struct fr_jfr_field *field = value.field;

		if (fr_jfr_is_integer(value.kind))
			take_integer(chunk, event, &value, fields);
		else if (is_event_stack(field))
			fields->stack = value;
		else if (is_event_thread(field))
			fields->thread = value;
		else if (!strcmp(field->name, "state"))
			fields->state = value;
		else if (!strcmp(field->name, "file"))
			fields->file = value;
		else if (!strcmp(field->type->name, "java.lang.Class") ||
			 !strcmp(field->name, "object"))
			fields->class = value;
	}
}

static struct fr_jfr_string string_of(struct fr_jfr_chunk *chunk, struct fr_jfr_value value)
{
	fr_jfr_resolve(chunk, &value);
	return value.kind == FR_JFR_KIND_STRING ? value.string : (struct fr_jfr_string){ 0 };
}

/* Of a class, or of an old object's. */
static struct fr_jfr_string class_name(struct fr_jfr_chunk *chunk, struct fr_jfr_value class)
{
	fr_jfr_resolve(chunk, &class);
	if (class.kind == FR_JFR_KIND_STRUCT && strcmp(class.type->name, "java.lang.Class") != 0)
		class = fr_jfr_get(chunk, class, "type");
	return fr_jfr_get_string(chunk, class, "name");
}

static int64_t either(int64_t first, int64_t second)
{
	return first ? first : second;
}

static int64_t wall_period(const struct decoder *decoder)
{
	return either(decoder->wall_ns,
		      either(decoder->wall_mode ? decoder->interval_ns : 0, ASYNC_WALL));
}

static unsigned weigh_execution(const struct decoder *decoder, const struct fields *fields,
				struct sample *sample)
{
	struct fr_jfr_string state;

	sample->period_ns =
		either(decoder->interval_ns, decoder->jvm ? JVM_PERIOD : ASYNC_INTERVAL);
	if (decoder->ours)
		return CPU;
	if (decoder->jvm)
		return decoder->cpu_time ? WALL : CPU | WALL;
	state = string_of(decoder->chunk, fields->state);
	sample->sleeping = is(state, "STATE_SLEEPING");
	if (!decoder->wall_mode && !sample->sleeping &&
	    (!decoder->wall_ns || is(state, "STATE_DEFAULT")))
		return CPU;
	sample->period_ns = wall_period(decoder);
	return WALL;
}

static unsigned weigh_time(const struct decoder *decoder, enum role role,
			   const struct fields *fields, struct sample *sample)
{
	int64_t samples = FR_MAX(fields->samples, 1);
	unsigned kinds = WALL;

	if (role == ROLE_EXECUTION) {
		kinds = weigh_execution(decoder, fields, sample);
	} else if (role == ROLE_NATIVE_METHOD) {
		sample->period_ns = either(decoder->native_ns, JVM_PERIOD);
		sample->sleeping = true; /* The JVM cannot tell, and nearly all wait for input. */
	} else if (role == ROLE_CPU_TIME) {
		kinds = CPU;
		sample->period_ns = either(fields->span, JVM_PERIOD);
	} else {
		sample->sleeping = is(string_of(decoder->chunk, fields->state), "STATE_SLEEPING");
		sample->period_ns = either(samples == 1 ? fields->span : 0, wall_period(decoder));
	}
	sample->count = (double)samples;
	sample->weight = FR_MIN(samples, SAMPLE_WEIGHT_MAX / sample->period_ns) * sample->period_ns;
	return kinds;
}

static const char *java_type(struct stacks *stacks, struct fr_jfr_string name)
{
	struct fr_bytes text = { 0 };
	const char *type;

	put_java_type(&text, name.bytes, name.length, false);
	type = stacks_text(stacks, (struct fr_jfr_string){ (const char *)text.data, text.size });
	fr_bytes_free(&text);
	return type;
}

unsigned decode_sample(struct decoder *decoder, struct stacks *stacks,
		       const struct fr_jfr_event *event, struct sample *sample)
{
	struct fr_jfr_chunk *chunk = decoder->chunk;
	enum role role = decoder->roles.data[event->type->index];
	struct fields fields = { 0 };
	struct fr_jfr_string text;

	take_fields(chunk, event, &fields);
	*sample = (struct sample){
		.time_ns = event->start_ns,
		.count = 1,
		.thread = stacks_thread(stacks, fields.thread),
		.stack = stacks_read(stacks, fields.stack),
		.address = (uint64_t)fields.address,
		.age_ns = fields.age,
		.major = fields.major != 0,
	};
	if (!sample->stack->depth)
		sample->stack = stacks_push(stacks, sample->stack, FRAME_ABSENT, "[no stack]");
	if (role <= ROLE_WALL)
		return weigh_time(decoder, role, &fields, sample);
	if (role == ROLE_FAULT) {
		text = string_of(chunk, fields.file);
		sample->file = text.length ? stacks_text(stacks, text) : NULL;
		sample->weight = 1;
		return FAULTS;
	}
	text = class_name(chunk, fields.class);
	if (role == ROLE_LOCK) {
		/* A thread that awaits a condition wants work, not a lock, and would drown the
		 * rest. */
		if (text.length && memmem(text.bytes, text.length, "$ConditionObject", 16))
			return 0;
		sample->file = text.length ? java_type(stacks, text) : NULL;
		sample->duration_ns = FR_MIN(FR_MAX(event->duration_ns, 0), SAMPLE_WEIGHT_MAX);
		sample->weight = sample->duration_ns;
		return LOCKS;
	}
	sample->weight = either(fields.weight, either(fields.tlab, fields.size));
	if (fields.size)
		sample->count = (double)sample->weight / (double)fields.size;
	else if (role == ROLE_JAVA_ALLOCATION)
		sample->count = 0; /* It has a weight, but not the size of one object. */
	if (text.length)
		sample->stack =
			stacks_push(stacks, sample->stack, FRAME_TYPE, stacks_text(stacks, text));
	return role == ROLE_BLOCK || role == ROLE_JAVA_BLOCK ? LIVE : HEAP;
}
