/* recctl/export/export.h - what recctl export asks of a format, and how a format reads its source.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_EXPORT_H
#define RECCTL_EXPORT_H

#include "recctl/printing/choice.h"
#include "recctl/printing/printer.h"
#include "recctl/profile/profile.h"

struct export_job {
	const char *source;
	struct choice choice; /* has the range */
	struct style style;
	struct stacks *stacks;	/* of the samples, in that style */
	struct printer printer; /* of the events */
	enum profile_kind kind;
	bool kind_given;
	FILE *out;
};

/* Each writes all its output and returns an exit status. On failure the output is discarded. */
int export_csv(struct export_job *job);
int export_folded(struct export_job *job);
int export_html(struct export_job *job);
int export_jsonl(struct export_job *job);
int export_perfetto(struct export_job *job);
int export_pprof(struct export_job *job);

/* Visits each chunk, which the printer has entered. `progress` is for a caller that writes
 * nothing meanwhile. Returns an exit status. */
int export_chunks(struct export_job *job, bool progress,
		  void (*visit)(void *context, struct fr_jfr_chunk *chunk), void *context);

/* Visits the samples of `kinds`, and says so if there is none of the export's own kind. */
int export_samples(struct export_job *job, unsigned kinds,
		   void (*visit)(void *context, const struct sample *sample), void *context,
		   struct profile_totals *totals);

/* The thread and the stack of an event. */
struct origin {
	const struct stack_thread *thread;
	const struct stack *stack;
	int64_t pid; /* 0 if unknown */
};

/* Has the printer take the event. False if it is damaged, or the filters rule it out. */
bool export_take(struct export_job *job, const struct fr_bytes *out,
		 const struct fr_jfr_event *event, struct origin *origin);

/* Sends what has gathered, if that is worth a write. */
void export_send_batch(struct export_job *job, struct fr_bytes *out);

/* A field that is a number of any kind, or else NaN. */
double number_in(struct fr_jfr_chunk *chunk, const struct fr_jfr_event *event, const char *field);

#endif
