/* recctl/commands/export.c - recctl export: chooses the format, and gives it a place to write.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/export/export.h"
#include "recctl/commands/flags.h"
#include "recctl/output/target.h"
#include "recctl/rewrite/save.h"

static const struct format {
	const char *name;
	int (*write)(struct export_job *job);
	bool of_events; /* it takes --events, and not --profile */
	bool for_terminal;
	bool addresses;
} formats[] = {
	{ "html", export_html, .for_terminal = false },
	{ "folded", export_folded, .for_terminal = true },
	{ "pprof", export_pprof, .addresses = true },
	{ "perfetto", export_perfetto, .of_events = true, .for_terminal = true },
	{ "jsonl", export_jsonl, .of_events = true, .for_terminal = true },
	{ "csv", export_csv, .of_events = true, .for_terminal = true },
};

/* Says so if there is none. */
static const struct format *find_format(const char *name)
{
	const char *best = NULL;

	for (const struct format *format = formats; format < formats + FR_COUNT(formats);
	     format++) {
		if (is_spelling_of(name, format->name))
			return format;
		if (is_better_guess(name, format->name, best))
			best = format->name;
	}
	report(0, "there is no format '%s'", name);
	if (best)
		hint(0, "did you mean '%s'?", best);
	else
		hint(0, "the format comes first: html, folded, pprof, perfetto, jsonl or csv");
	return NULL;
}

static int read_flags(const struct call *call, const struct format *format, struct export_job *job)
{
	int status = call_range(call, &job->choice.range);

	job->kind_given = call_flag(call, "profile");
	if (format->of_events && job->kind_given) {
		report(0, "%s holds events, so --profile does not apply", format->name);
		return hint(STATUS_USAGE, "--events ExecutionSample chooses the CPU samples");
	}
	if (!format->of_events && call_flag(call, "events"))
		return report(STATUS_USAGE, "--events applies only to perfetto, jsonl and csv");
	if (!status)
		status = call_events(call, &job->choice.types);
	if (!status)
		status = call_profile(call, &job->kind);
	if (!status)
		status = call_style(call, &job->style);
	job->style.addresses = format->addresses;
	return status;
}

static int run(const struct call *call)
{
	const struct format *format = find_format(call->operands[0]);
	const char *output = call_flag(call, "output");
	struct export_job job = { .source = call->operands[1] };
	struct target target = { 0 };
	int status = format ? read_flags(call, format, &job) : STATUS_USAGE;

	if (!status && output)
		status = protect_source(job.source, output);
	if (!status)
		status = (format->for_terminal ? target_open_text
					       : target_open)(&target, output ? output : "-");
	if (!status) {
		job.out = target_stream(&target);
		job.stacks = stacks_open(&job.style);
		printer_open(&job.printer, &job.style);
		status = format->write(&job);
		printer_close(&job.printer);
		stacks_close(job.stacks);
		if (has_result(status) && target_commit(&target))
			status = STATUS_FAILED;
	}
	target_close(&target);
	choice_free(&job.choice);
	return status;
}

const struct command export_command = {
	.name = "export",
	.operands = "FORMAT SOURCE",
	.operands_min = 2,
	.operands_max = 2,
	.purpose = "Write a report page, or a file for another tool",
	.details = "Formats:\n"
		   "  html      one page that works offline: timeline, flame graphs, slow events\n"
		   "  folded    a profile as stacks with their nanoseconds, bytes or faults\n"
		   "  pprof     a profile for 'go tool pprof' and the servers that take those\n"
		   "  perfetto  events and counters as a trace, for ui.perfetto.dev\n"
		   "  jsonl     events as 'recctl print --json' has them\n"
		   "  csv       events as rows; with --events, a column for each field\n"
		   "\n"
		   "A file is readable only by its owner, and appears when it is whole.\n",
	.more_help = style_help,
	.examples = "  recctl export html app --since 10m -o report.html\n"
		    "  recctl export pprof 4711 --profile heap -o heap.pb.gz\n"
		    "  recctl export folded app.jfr --style library --include 'handle*'\n"
		    "  recctl export csv app --events app.Request -o requests.csv\n",
	.flags = {
		{ .name = "output", .letter = 'o', .value = "FILE",
		  .help = "where to write; the default is standard output" },
		FLAG_PROFILE,
		FLAG_EVENTS("only these types, in perfetto, jsonl and csv"),
		FLAG_THREADS,
		FLAG_SINCE,
		FLAG_UNTIL,
		FLAGS_STYLE,
	},
	.run = run,
};
