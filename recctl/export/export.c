/* recctl/export/export.c - see export.h. */
#include "recctl/export/export.h"

#include "recctl/source/source.h"

#include <math.h>

int export_chunks(struct export_job *job, bool progress,
		  void (*visit)(void *context, struct fr_jfr_chunk *chunk), void *context)
{
	struct fr_jfr_chunk *chunk;
	struct source *source;
	int status = source_open(job->source, &source);

	if (status)
		return status;
	source_limit(source, &job->choice.range);
	if (progress)
		source_show_progress(source);
	while ((chunk = source_next(source))) {
		printer_enter(&job->printer, chunk);
		visit(context, chunk);
	}
	status = source_close(source);
	if (status != STATUS_FAILED)
		choice_report(&job->choice);
	return status;
}

int export_samples(struct export_job *job, unsigned kinds,
		   void (*visit)(void *context, const struct sample *sample), void *context,
		   struct profile_totals *totals)
{
	struct profile *profile = profile_open(&(struct profile_request){
		.kinds = kinds,
		.range = job->choice.range,
		.stacks = job->stacks,
		.visit = visit,
		.context = context,
	});
	int status = profile_read(profile, job->source);

	*totals = *profile_totals(profile);
	if (has_result(status)) {
		profile_report_losses(profile);
		profile_report_empty(profile, job->kind);
	}
	profile_close(profile);
	return status;
}

bool export_take(struct export_job *job, const struct fr_bytes *out,
		 const struct fr_jfr_event *event, struct origin *origin)
{
	struct printer *printer = &job->printer;

	if (!printer_take(printer, out, event))
		return false;
	origin->thread = stacks_thread(printer->stacks, printer->thread);
	origin->stack =
		printer->selects ? printer->selected : stacks_read(printer->stacks, printer->stack);
	origin->pid = origin->thread->pid ? origin->thread->pid : printer->pid;
	return true;
}

void export_send_batch(struct export_job *job, struct fr_bytes *out)
{
	if (out->size >= OUTPUT_BATCH)
		output_send(job->out, out);
}

double number_in(struct fr_jfr_chunk *chunk, const struct fr_jfr_event *event, const char *field)
{
	struct fr_jfr_value value = fr_jfr_get(chunk, fr_jfr_event_value(event), field);

	if (value.kind == FR_JFR_KIND_FLOAT || value.kind == FR_JFR_KIND_DOUBLE)
		return value.real;
	return fr_jfr_is_integer(value.kind) ? (double)value.integer : NAN;
}
