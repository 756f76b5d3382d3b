/* repository/drain/schema.c - see schema.h.
 *
 * Some readers decode threads and stacks by position, so those types keep the JDK's fields in the
 * JDK's order. Only Thread has one more, at its end, where that is harmless.
 */
#include "repository/drain/schema.h"

#include "repository/jfr/format.h"
#include "repository/jfr/metadata.h"

#include <string.h>

/* How a field is encoded, and how it is to be shown. */
struct form {
	enum fr_type_id type;
	enum fr_type_id annotation;
	const char *unit;
	bool is_unsigned;
	bool pooled;
	bool array;
};

struct field {
	const char *name;
	struct form form;
};

enum role {
	PLAIN,
	SIMPLE, /* readers show its one field in its place */
	MARK,	/* an annotation */
	UNIT,	/* an annotation that changes how a value is shown */
	EVENT,
};

struct declaration {
	unsigned id;
	enum role role;
	const char *name;
	const struct field *fields; /* ended by one without a name */
};

/* clang-format off */
#define FIELDS(...) ((const struct field[]){ __VA_ARGS__, { 0 } })
#define NO_FIELDS ((const struct field[]){ { 0 } })
#define OF(id) { .type = FR_ID_##id }
#define POOLED(id) { .type = FR_ID_##id, .pooled = true }
#define ADDRESS { FR_ID_LONG, FR_ID_MEMORY_ADDRESS, .is_unsigned = true }
#define START { "startTime", { FR_ID_LONG, FR_ID_TIMESTAMP, .unit = "TICKS" } }
#define DURATION { "duration", { FR_ID_LONG, FR_ID_TIMESPAN, .unit = "TICKS" } }
#define THREAD { "eventThread", POOLED(THREAD) }
#define STACK { "stackTrace", POOLED(STACK_TRACE) }

static const struct declaration built_in[] = {
	{ FR_ID_BOOLEAN, PLAIN, "boolean", NO_FIELDS },
	{ FR_ID_SHORT, PLAIN, "short", NO_FIELDS },
	{ FR_ID_INT, PLAIN, "int", NO_FIELDS },
	{ FR_ID_LONG, PLAIN, "long", NO_FIELDS },
	{ FR_ID_FLOAT, PLAIN, "float", NO_FIELDS },
	{ FR_ID_DOUBLE, PLAIN, "double", NO_FIELDS },
	{ FR_ID_STRING, PLAIN, "java.lang.String", NO_FIELDS },

	{ FR_ID_CONTENT_TYPE, MARK, "jdk.jfr.ContentType", NO_FIELDS },
	{ FR_ID_TIMESTAMP, UNIT, "jdk.jfr.Timestamp", FIELDS({ "value", OF(STRING) }) },
	{ FR_ID_TIMESPAN, UNIT, "jdk.jfr.Timespan", FIELDS({ "value", OF(STRING) }) },
	{ FR_ID_DATA_AMOUNT, UNIT, "jdk.jfr.DataAmount", FIELDS({ "value", OF(STRING) }) },
	{ FR_ID_MEMORY_ADDRESS, UNIT, "jdk.jfr.MemoryAddress", NO_FIELDS },
	{ FR_ID_UNSIGNED, MARK, "jdk.jfr.Unsigned", NO_FIELDS },

	{ FR_ID_THREAD, PLAIN, "java.lang.Thread",
	  FIELDS({ "osName", OF(STRING) }, { "osThreadId", OF(LONG) }, { "javaName", OF(STRING) },
		 { "javaThreadId", OF(LONG) }, { "processId", OF(LONG) }) },
	{ FR_ID_SYMBOL, SIMPLE, "jdk.types.Symbol", FIELDS({ "string", OF(STRING) }) },
	{ FR_ID_FRAME_TYPE, SIMPLE, "jdk.types.FrameType", FIELDS({ "description", OF(STRING) }) },
	{ FR_ID_THREAD_STATE, SIMPLE, "jdk.types.ThreadState", FIELDS({ "name", OF(STRING) }) },
	{ FR_ID_CLASS_LOADER, PLAIN, "jdk.types.ClassLoader",
	  FIELDS({ "type", POOLED(CLASS) }, { "name", POOLED(SYMBOL) }) },
	{ FR_ID_PACKAGE, PLAIN, "jdk.types.Package", FIELDS({ "name", POOLED(SYMBOL) }) },
	{ FR_ID_CLASS, PLAIN, "java.lang.Class",
	  FIELDS({ "classLoader", POOLED(CLASS_LOADER) }, { "name", POOLED(SYMBOL) },
		 { "package", POOLED(PACKAGE) }, { "modifiers", OF(INT) }) },
	{ FR_ID_METHOD, PLAIN, "jdk.types.Method",
	  FIELDS({ "type", POOLED(CLASS) }, { "name", POOLED(SYMBOL) },
		 { "descriptor", POOLED(SYMBOL) }, { "modifiers", OF(INT) },
		 { "hidden", OF(BOOLEAN) }) },
	{ FR_ID_STACK_FRAME, PLAIN, "jdk.types.StackFrame",
	  FIELDS({ "method", POOLED(METHOD) }, { "lineNumber", OF(INT) },
		 { "bytecodeIndex", OF(INT) }, { "type", POOLED(FRAME_TYPE) }) },
	{ FR_ID_STACK_TRACE, PLAIN, "jdk.types.StackTrace",
	  FIELDS({ "truncated", OF(BOOLEAN) },
		 { "frames", { FR_ID_STACK_FRAME, .array = true } }) },

	{ FR_ID_RECORDING, EVENT, "flightrec.Recording",
	  FIELDS(START, { "id", OF(STRING) }, { "service", OF(STRING) }, { "host", OF(STRING) },
		 { "pid", OF(LONG) }, { "buildId", OF(STRING) }, { "parent", OF(STRING) },
		 { "began", { FR_ID_LONG, FR_ID_TIMESTAMP, .unit = "TICKS" } },
		 { "chunk", OF(LONG) }) },
	{ FR_ID_MODULE, EVENT, "flightrec.Module",
	  FIELDS(START, { "name", OF(STRING) }, { "path", OF(STRING) }, { "buildId", OF(STRING) },
		 { "bias", ADDRESS }, { "start", ADDRESS }, { "end", ADDRESS }, { "type", POOLED(CLASS) }) },
	{ FR_ID_MANGLED, EVENT, "flightrec.Symbol",
	  FIELDS(START, { "method", POOLED(METHOD) }, { "mangled", OF(STRING) }) },
	{ FR_ID_LOSS, EVENT, "flightrec.Loss",
	  FIELDS(START, DURATION, THREAD, { "count", OF(LONG) }, { "cause", OF(STRING) }) },
	{ FR_ID_THROTTLED, EVENT, "flightrec.Throttled",
	  FIELDS(START, { "type", OF(STRING) }, { "count", OF(LONG) }) },
	{ FR_ID_OVERFLOW, EVENT, "flightrec.Overflow",
	  FIELDS(START, { "pool", OF(STRING) }, { "count", OF(LONG) }) },
	{ FR_ID_CRASH, EVENT, "flightrec.Crash",
	  FIELDS(START, THREAD, STACK, { "signal", OF(INT) }, { "signalName", OF(STRING) },
		 { "code", OF(INT) }, { "address", ADDRESS }) },
};

/* A u32 is a long, since some readers show an unsigned int as negative. */
static const struct form forms[FR_KINDS] = {
	[FR_BOOL] = OF(BOOLEAN),
	[FR_I32] = OF(INT),
	[FR_I64] = OF(LONG),
	[FR_U32] = OF(LONG),
	[FR_U64] = { FR_ID_LONG, .is_unsigned = true },
	[FR_F64] = OF(DOUBLE),
	[FR_SIZE] = { FR_ID_LONG, FR_ID_DATA_AMOUNT, .unit = "BYTES", .is_unsigned = true },
	[FR_NANOS] = { FR_ID_LONG, FR_ID_TIMESPAN, .unit = "NANOSECONDS" },
	[FR_ADDR] = ADDRESS,
	[FR_STR] = OF(STRING),
	[FR_STRN] = OF(STRING),
	[FR_LABEL] = OF(STRING),
};

static const struct field leading[] = { START, DURATION, THREAD, STACK };
/* clang-format on */

static void write_annotation(struct fr_jfr_metadata *metadata, enum fr_type_id id,
			     const char *value)
{
	fr_jfr_element(metadata, "annotation", value ? 2 : 1, 0);
	fr_jfr_attribute_number(metadata, "class", id);
	if (value)
		fr_jfr_attribute(metadata, "value", value);
}

static void write_field(struct fr_jfr_metadata *metadata, const struct field *field)
{
	const struct form *form = &field->form;

	fr_jfr_element(metadata, "field", 2u + form->pooled + form->array,
		       (form->annotation ? 1u : 0u) + form->is_unsigned);
	fr_jfr_attribute(metadata, "name", field->name);
	fr_jfr_attribute_number(metadata, "class", form->type);
	if (form->pooled)
		fr_jfr_attribute(metadata, "constantPool", "true");
	if (form->array)
		fr_jfr_attribute(metadata, "dimension", "1");
	if (form->annotation)
		write_annotation(metadata, form->annotation, form->unit);
	if (form->is_unsigned)
		write_annotation(metadata, FR_ID_UNSIGNED, NULL);
}

static void write_declaration(struct fr_jfr_metadata *metadata, const struct declaration *type)
{
	uint32_t count = 0;

	while (type->fields[count].name)
		count++;
	fr_jfr_element(metadata, "class", type->role == PLAIN ? 2 : 3,
		       count + (type->role == UNIT));
	fr_jfr_attribute(metadata, "name", type->name);
	fr_jfr_attribute_number(metadata, "id", type->id);
	if (type->role == SIMPLE)
		fr_jfr_attribute(metadata, "simpleType", "true");
	else if (type->role == EVENT)
		fr_jfr_attribute(metadata, "superType", "jdk.jfr.Event");
	else if (type->role != PLAIN)
		fr_jfr_attribute(metadata, "superType", "java.lang.annotation.Annotation");
	for (uint32_t i = 0; i < count; i++)
		write_field(metadata, &type->fields[i]);
	if (type->role == UNIT)
		write_annotation(metadata, FR_ID_CONTENT_TYPE, NULL);
}

/* Every type has a stack field, since the `stack` setting can be turned on at any time. */
static void write_defined(struct fr_jfr_metadata *metadata, const struct fr_type *type, unsigned id)
{
	struct field fields[FR_COUNT(leading) + FR_FIELDS_MAX + 1] = { 0 }, *next = fields;
	const char *name = type->names;

	for (size_t i = 0; i < FR_COUNT(leading); i++)
		if (leading[i].form.annotation != FR_ID_TIMESPAN || (type->flags & FREC_TIMED))
			*next++ = leading[i];
	for (int i = 0; i < type->field_count; i++) {
		name += strlen(name) + 1;
		*next++ = (struct field){ name, forms[type->kinds[i]] };
	}
	write_declaration(metadata, &(struct declaration){ id, EVENT, type->names, fields });
}

void fr_schema_write(const struct fr_schema *schema, struct fr_bytes *out, int64_t ticks)
{
	struct fr_jfr_metadata metadata = { 0 };

	fr_jfr_element(&metadata, "root", 0, 2);
	fr_jfr_element(&metadata, "metadata", 0, (uint32_t)FR_COUNT(built_in) + schema->count);
	for (size_t i = 0; i < FR_COUNT(built_in); i++)
		write_declaration(&metadata, &built_in[i]);
	for (uint32_t i = 0; i < schema->count; i++)
		write_defined(&metadata, fr_schema_type(schema, i),
			      fr_schema_layouts(schema)[i].id);
	fr_jfr_element(&metadata, "region", 0, 0);
	fr_jfr_add_metadata(out, &metadata, ticks);
}

static void describe_fields(struct fr_layout *layout, const struct fr_type *type)
{
	layout->integers_only = true;
	for (int i = 0; i < type->field_count; i++) {
		enum fr_kind kind = layout->kinds[i] = type->kinds[i];

		layout->narrow |= (uint16_t)((kind == FR_I32 || kind == FR_U32) << i);
		layout->integers_only &= kind != FR_BOOL && kind != FR_F64 && kind < FR_STR;
	}
}

bool fr_schema_update(struct fr_schema *schema, const struct fr_arena *arena)
{
	/* Acquire [types], pairs with the registry: the types below this are complete. */
	uint64_t used = atomic_load_explicit(&arena->header->types_used, memory_order_acquire);

	used = FR_MIN(used, FR_TYPES_SIZE);
	schema->types.failed = schema->layouts.failed = false;
	while (schema->types.size + sizeof(struct fr_type) <= used &&
	       schema->count < FR_TYPES_MAX) {
		size_t offset = schema->types.size, room = FR_MIN(used - offset, FR_TYPE_SIZE_MAX);
		struct fr_type *type = (void *)fr_bytes_room(&schema->types, room);
		struct fr_layout *layout = (void *)fr_bytes_room(&schema->layouts, sizeof(*layout));
		const size_t counter = sizeof(type->throttled); /* which emitters are changing */
		unsigned id = FR_ID_FIRST_DEFINED + schema->count;

		if (!type || !layout)
			return false;
		/* The copy is checked, since the arena may change after a check. */
		memcpy((uint8_t *)type + counter, arena->types + offset + counter,
		       sizeof(*type) - counter);
		room = FR_MIN(room, FR_MAX(type->size, sizeof(*type)));
		memcpy((uint8_t *)type + sizeof(*type), arena->types + offset + sizeof(*type),
		       room - sizeof(*type));
		if (!fr_type_is_sound(type, room))
			break;
		*layout = (struct fr_layout){
			.offset = (uint32_t)offset,
			.id = (uint16_t)(id + (id >= FR_JFR_UNUSABLE_ID)),
			.timed = (type->flags & FREC_TIMED) != 0,
			.field_count = type->field_count,
		};
		describe_fields(layout, type);
		schema->types.size += type->size;
		schema->layouts.size += sizeof(*layout);
		schema->count++;
	}
	return true;
}

void fr_schema_free(struct fr_schema *schema)
{
	fr_bytes_free(&schema->types);
	fr_bytes_free(&schema->layouts);
	schema->count = 0;
}
