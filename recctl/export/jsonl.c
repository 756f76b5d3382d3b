/* recctl/export/jsonl.c - events as lines of JSON, which are those of recctl print --json.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/export/export.h"

static void send_chunk(void *context, struct fr_jfr_chunk *chunk)
{
	struct export_job *job = context;
	size_t count = choose_events(&job->choice, chunk);
	struct fr_bytes out = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct fr_jfr_event event = chosen_event(&job->choice, chunk, i);

		put_event_json(&job->printer, &out, &event);
		export_send_batch(job, &out);
	}
	output_send(job->out, &out);
	fr_bytes_free(&out);
}

int export_jsonl(struct export_job *job)
{
	return export_chunks(job, false, send_chunk, job);
}
