/* repository/drain/declarations.h - the types that every chunk has, and their fields.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_DRAIN_DECLARATIONS_H
#define FR_DRAIN_DECLARATIONS_H

#include "checkpoint/type.h"

/* Part of the file format: the same in every process and release. */
enum fr_type_id {
	FR_ID_BOOLEAN = 2,
	FR_ID_SHORT,
	FR_ID_INT,
	FR_ID_LONG,
	FR_ID_FLOAT,
	FR_ID_DOUBLE,
	FR_ID_STRING,

	FR_ID_CONTENT_TYPE = 10,
	FR_ID_TIMESTAMP,
	FR_ID_TIMESPAN,
	FR_ID_DATA_AMOUNT,
	FR_ID_MEMORY_ADDRESS,
	FR_ID_UNSIGNED,
	FR_ID_PERCENTAGE,

	FR_ID_THREAD = 20,
	FR_ID_SYMBOL,
	FR_ID_FRAME_TYPE,
	FR_ID_THREAD_STATE,
	FR_ID_CLASS_LOADER,
	FR_ID_PACKAGE,
	FR_ID_CLASS,
	FR_ID_METHOD,
	FR_ID_STACK_FRAME,
	FR_ID_STACK_TRACE,

	FR_ID_RECORDING = 32,
	FR_ID_MODULE,
	FR_ID_MANGLED,
	FR_ID_LOSS,
	FR_ID_THROTTLED,
	FR_ID_OVERFLOW,
	FR_ID_CRASH,
	FR_ID_SETTING,
	FR_ID_LIBRARY,
	FR_ID_PROCESSORS,
	FR_ID_SYSTEM,
	FR_ID_OBJECT_SAMPLE,
	FR_ID_CENSUS,
	FR_ID_LIVE_BLOCK,

	/* These come through the buffers. */
	FR_ID_CPU_SAMPLE,
	FR_ID_WALL_SAMPLE,
	FR_ID_ALLOCATION,
	FR_ID_LOCK_WAIT,
	FR_ID_PAGE_FAULT,
	FR_ID_SAMPLING,
	FR_ID_UNSAMPLED,
	FR_ID_CPU_LOAD,
	FR_ID_THREAD_LOAD,
	FR_ID_RESIDENT,
	FR_ID_PROCESS,
	FR_ID_CGROUP,
	FR_ID_LAST_EMITTED = FR_ID_CGROUP,

	FR_ID_FIRST_DEFINED = 64,
};

/* The keys of the pool of thread states. */
enum fr_thread_state {
	FR_STATE_DEFAULT = 1,
	FR_STATE_RUNNABLE,
	FR_STATE_SLEEPING,
	FR_THREAD_STATES
};

/* How a field is encoded, and how it is to be shown. */
struct fr_field_form {
	enum fr_type_id type;
	enum fr_type_id annotation;
	const char *unit;
	bool is_unsigned;
	bool pooled;
	bool array;
};

struct fr_field {
	const char *name;
	struct fr_field_form form;
};

enum fr_role {
	FR_ROLE_PLAIN,
	FR_ROLE_SIMPLE, /* readers show its one field in its place */
	FR_ROLE_MARK,	/* an annotation */
	FR_ROLE_UNIT,	/* an annotation that changes how a value is shown */
	FR_ROLE_EVENT,
};

struct fr_declaration {
	unsigned id;
	enum fr_role role;
	const char *name;
	const struct fr_field *fields; /* ended by one without a name */
};

extern const struct fr_declaration fr_declarations[];
extern const size_t fr_declaration_count;

/* For an id from FR_ID_RECORDING to FR_ID_LAST_EMITTED. */
const struct fr_declaration *fr_declaration_of(enum fr_type_id event);
bool fr_is_timed(const struct fr_declaration *event);

/* What a defined type is made of: start, duration, thread and stack, and then its own fields. */
#define FR_LEADING_FIELDS 4
extern const struct fr_field fr_leading_fields[FR_LEADING_FIELDS];
extern const struct fr_field_form fr_kind_forms[FR_KINDS];

#endif
