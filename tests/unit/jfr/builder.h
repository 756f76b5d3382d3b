/* tests/unit/jfr/builder.h - makes chunks of any schema with the writer.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef TEST_BUILDER_H
#define TEST_BUILDER_H

#include "repository/jfr/writer.h"

/* The types that every chunk declares. */
enum {
	T_BOOLEAN = 2,
	T_BYTE,
	T_SHORT,
	T_CHAR,
	T_INT,
	T_LONG,
	T_FLOAT,
	T_DOUBLE,
	T_STRING,
	A_TIMESTAMP,
	A_TIMESPAN,
	A_AMOUNT,
	A_ADDRESS,
	A_UNSIGNED,
	T_FIRST_FREE,
};

enum form {
	PLAIN,
	POOLED,
	ARRAY,
};

struct field_spec {
	const char *name;
	uint64_t type;
	enum form form;
	uint64_t annotation;
	const char *value;
};

#define FIELD(field_name, ...)                          \
	{                                               \
		.name = field_name, .type = __VA_ARGS__ \
	}
#define START_TIME FIELD("startTime", T_LONG, .annotation = A_TIMESTAMP, .value = "TICKS")
#define DURATION FIELD("duration", T_LONG, .annotation = A_TIMESPAN, .value = "TICKS")

enum role {
	VALUE,
	SIMPLE,
	EVENT,
	ANNOTATION,
};

struct type_spec {
	uint64_t id;
	const char *name;
	enum role role;
	struct field_spec fields[16];
};

struct builder {
	struct fr_bytes out;
	struct fr_jfr_header header;
};

/* The builder is all zero, or has been used before. The clock counts nanoseconds. */
void builder_begin(struct builder *builder, int64_t start_ns, int64_t start_ticks);
void builder_checkpoint(struct builder *builder, struct fr_jfr_pool *pools, size_t count);
void builder_finish(struct builder *builder, const struct type_spec *types, size_t count);

void add_varints(struct fr_bytes *out, const uint64_t *values, size_t count);
#define ADD(out, ...) \
	add_varints(out, (uint64_t[]){ __VA_ARGS__ }, FR_COUNT(((uint64_t[]){ __VA_ARGS__ })))
void add_big_endian(struct fr_bytes *out, uint64_t bits, unsigned size);

/* The same numbers for the same seed, on every machine. */
uint64_t next_random(uint64_t *seed);

#endif
