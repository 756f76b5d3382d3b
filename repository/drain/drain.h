/* repository/drain/drain.h - turns the arena's records into JFR, a batch at a time.
 *
 *	fr_drain_begin
 *	while fr_drain_next: write `out` at `out_offset`, then fr_drain_commit or fr_drain_abandon
 *
 * A batch is events, the metadata if that has grown, and a checkpoint with their constants.
 * Buffers are freed only after the commit, so at any moment each event is either within the
 * committed length of a chunk or beyond its buffer's tally, and never both.
 *
 * For salvage the drain only reads the arena, and its commits stay in private memory.
 *
 * Threads: one drain at a time may change an arena.
 * Signals: safe without a demangler.
 */
#ifndef FR_DRAIN_H
#define FR_DRAIN_H

#include "repository/drain/constants.h"
#include "repository/drain/schema.h"
#include "repository/identity.h"
#include "storage/buffer.h"

enum fr_drain_mode {
	FR_DRAIN_LIVE,
	FR_DRAIN_SALVAGE,	/* on the machine and in the boot that the arena was filled in */
	FR_DRAIN_SALVAGE_LATER, /* the clocks have moved on */
};

struct fr_drain_totals {
	uint64_t events;
	uint64_t lost;
	uint64_t throttled;
};

struct fr_drain {
	const struct fr_arena *arena;
	const struct fr_identity *identity;
	enum fr_drain_mode mode;
	uint64_t commits;
	struct fr_commit commit;
	struct fr_drain_totals totals;

	/* The batch. */
	struct fr_bytes out;
	uint64_t out_offset;
	struct fr_jfr_header header; /* the chunk's, once the batch is in it */
	struct fr_drain_totals batch;
	int64_t ticks; /* now, or the latest time seen */
	struct fr_bytes claims;
	struct fr_bytes proposals;

	/* The pass. */
	struct fr_bytes waiting;
	size_t next_waiting;
	uint64_t events_seen; /* the total when the previous pass over everything began */
	bool everything;
	bool children_due;
	bool counters_due;
	bool must_write;
	const struct fr_crash *crash; /* to be written with the counters */
	bool census_due;	      /* likewise */
	uint64_t census_chunk;	      /* the last to get one */

	/* Adds, with the fr_note functions, what each chunk is to say of the process. May be NULL.
	 */
	void (*describe)(struct fr_drain *drain);
	/* What the open chunk has been told for its samples' sake. */
	struct {
		uint64_t periods[2];
		bool has_statics;
	} profiles;

	struct fr_schema schema;
	uint32_t declared; /* types in the chunk's metadata */
	struct fr_constants constants;
};

/* Writes a new arena's first commit record. `earlier` was sampled a moment ago. */
void fr_drain_format(const struct fr_arena *arena, const struct fr_identity *identity,
		     struct fr_clock_sample earlier);

/* Goes on from the arena's commit record. Returns 0, or -EBADMSG if that is damaged. */
int fr_drain_open(struct fr_drain *drain, const struct fr_arena *arena,
		  const struct fr_identity *identity, enum fr_drain_mode mode,
		  fr_demangler *demangle);
void fr_drain_close(struct fr_drain *drain);

/* Starts a pass over the full buffers, or with `everything` over all that was emitted so far. */
void fr_drain_begin(struct fr_drain *drain, bool everything);

/* Whether any thread but that one has emitted an event that is not drained yet. */
bool fr_drain_has_news(const struct fr_drain *drain, uint64_t but_tid);

/* Builds a batch from about `limit` bytes of records. Returns 1, 0 if the pass is over, or -ENOMEM
 * with the batch abandoned. With `must_write` set, it gives a batch even if that has no event. */
int fr_drain_next(struct fr_drain *drain, size_t limit);
void fr_drain_commit(struct fr_drain *drain);

/* Leaves the batch's events in the arena. The chunk must be ended before the next batch, since
 * it now lacks constants that are believed to be in it. */
void fr_drain_abandon(struct fr_drain *drain);

/* The next batch goes into a new chunk, on the wall clock that `wall_offset` gives. */
void fr_drain_end_chunk(struct fr_drain *drain, int64_t wall_offset);

/* The rest is shared by the drain's files. */

static inline int64_t fr_drain_ticks(const struct fr_drain *drain, uint64_t raw)
{
	const struct fr_commit *commit = &drain->commit;

	return (int64_t)((uint64_t)fr_calibration_ns(&commit->calibration, raw) +
			 (uint64_t)commit->wall_offset - (uint64_t)commit->origin_ns);
}

/* How far a tally has been drained; and moves it on with the next commit. */
uint64_t fr_drain_position(const struct fr_drain *drain, const struct fr_tally *tally);
void fr_drain_propose(struct fr_drain *drain, struct fr_tally *tally, uint64_t value);

/* transcode.c: adds a buffer's events between two positions. */
void fr_drain_transcode(struct fr_drain *drain, const struct fr_buffer *buffer, uint32_t capacity,
			uint64_t from, uint64_t to);

/* The unread words of one record. */
struct fr_record_source {
	struct fr_constants *constants;
	uint64_t generation;
	const uint64_t *at;
	const uint64_t *end;
};

/* Returns NULL if the string reaches past its record. */
uint8_t *fr_transcode_string(uint8_t *out, uint64_t word, struct fr_record_source *source);

/* profiles.c. False if the record makes no sense. */
bool fr_transcode_built_in(struct fr_drain *drain, uint64_t head, uint32_t thread,
			   struct fr_record_source source);
void fr_note_census(struct fr_drain *drain);
void fr_note_setting(struct fr_drain *drain, uint32_t type, const char *name, const char *value);

/* notes.c: the events that the drain writes itself. The first opens one for fr_jfr_end_record(). */
size_t fr_note_begin(struct fr_drain *drain, enum fr_type_id type, int64_t ticks);
void fr_note_recording(struct fr_drain *drain);
void fr_note_loss(struct fr_drain *drain, const struct fr_author *author, struct fr_loss_kind kind,
		  uint64_t count, int64_t from, int64_t to);
void fr_note_counters(struct fr_drain *drain);
void fr_note_crash(struct fr_drain *drain, const struct fr_crash *crash);

#endif
