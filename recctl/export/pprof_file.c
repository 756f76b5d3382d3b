/* recctl/export/pprof_file.c - a source's profile as a file for pprof.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/export/export.h"
#include "recctl/export/pprof.h"

int export_pprof(struct export_job *job)
{
	struct pprof *pprof = pprof_open(job->kind, true);
	struct profile_totals totals;
	struct fr_bytes out = { 0 };
	int status = export_samples(job, pprof_kinds(job->kind), pprof_add, pprof, &totals);

	if (has_result(status)) {
		pprof_encode(pprof, &totals, &out);
		output_send(job->out, &out);
	}
	fr_bytes_free(&out);
	pprof_close(pprof);
	return status;
}
