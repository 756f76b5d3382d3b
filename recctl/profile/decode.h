/* recctl/profile/decode.h - which events of a chunk are samples, and what each weighs.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_DECODE_H
#define RECCTL_DECODE_H

#include "recctl/profile/profile.h"
#include "storage/memory.h"

enum role {
	ROLE_NONE,
	ROLE_EXECUTION,
	ROLE_NATIVE_METHOD,
	ROLE_CPU_TIME,
	ROLE_WALL,
	ROLE_ALLOCATION,
	ROLE_JAVA_ALLOCATION,
	ROLE_TLAB,
	ROLE_MALLOC,
	ROLE_BLOCK,
	ROLE_JAVA_BLOCK,
	ROLE_LOCK,
	ROLE_FAULT,
	/* No samples: */
	ROLE_SETTING,
	ROLE_CENSUS,
	ROLE_LOSS,
	ROLE_DATA_LOSS,
	ROLE_THROTTLED,
	ROLE_OVERFLOW,
	ROLE_PROBLEM,
	ROLE_UNSAMPLED,
	ROLES,
};

/* All zero at first. Periods carry over from chunk to chunk. */
struct decoder {
	struct fr_jfr_chunk *chunk;
	struct fr_bytes roles; /* by type index, a byte; ROLE_NONE unless it is wanted */
	bool ours;
	bool jvm;	  /* its sampler wrote the execution samples */
	bool wall_mode;	  /* async-profiler wrote wall samples as execution samples */
	bool cpu_time;	  /* the JVM has samples by CPU time too, which are the better ones */
	unsigned enabled; /* the kinds that one of our recordings had on at some time */
	int64_t interval_ns;
	int64_t native_ns;
	int64_t wall_ns;
};

void decoder_enter(struct decoder *decoder, struct fr_jfr_chunk *chunk, unsigned kinds);
void decoder_note_setting(struct decoder *decoder, const struct fr_jfr_event *event);

/* Whether such events are samples, or describe them, so that they are no events of their own. */
bool is_profile_type(const struct fr_jfr_type *type);

/* Fills in the sample but for its kind, with a stack that no filter has seen. Returns the kinds
 * that it is of: a JVM's execution sample is of two. */
unsigned decode_sample(struct decoder *decoder, struct stacks *stacks,
		       const struct fr_jfr_event *event, struct sample *sample);

#endif
