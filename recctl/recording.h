/* recctl/recording.h - what a chunk's events mean to flightrec: whose they are, their threads
 * and their stacks. Other writers' chunks have as much of this as they have.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_RECORDING_H
#define RECCTL_RECORDING_H

#include "repository/jfr/reader.h"

struct recording {
	struct fr_jfr_string id; /* null in another writer's chunk */
	struct fr_jfr_string service;
	struct fr_jfr_string host;
	int64_t pid;
	struct fr_jfr_string build_id;
	int64_t began_ns;
};

struct thread {
	struct fr_jfr_string name;
	int64_t tid;
	int64_t pid; /* 0 if unknown */
};

/* The chunk's first event of that type. */
bool find_event(struct fr_jfr_chunk *chunk, const char *type, struct fr_jfr_event *event);

struct recording recording_of(struct fr_jfr_chunk *chunk);

/* Whether such events describe their chunk, and do not happen in it. */
bool describes_chunk(const struct fr_jfr_type *type);

/* Whether it is a primitive, or a type of the JDK's, async-profiler's or ours. */
bool is_standard_type(const struct fr_jfr_type *type);

/* Whether such events are read off by a timer or at each rotation, as a JVM's flags are too. */
bool is_statistic(const struct fr_jfr_type *type);

/* Whether such events are a profiler's samples or statistics, which come in numbers
 * whatever the program has to say. */
bool is_measurement(const struct fr_jfr_type *type);

/* Whether the field holds the event's own thread, or its own stack. */
bool is_event_thread(const struct fr_jfr_field *field);
bool is_event_stack(const struct fr_jfr_field *field);

struct thread thread_of(struct fr_jfr_chunk *chunk, struct fr_jfr_value thread);

/* A stack's frames, innermost first. */
struct fr_jfr_items frames_of(struct fr_jfr_chunk *chunk, struct fr_jfr_value stack);

#endif
