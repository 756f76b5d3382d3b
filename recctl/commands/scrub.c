/* recctl/commands/scrub.c - recctl scrub: saves a source without chosen events, fields or threads.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/rewrite/scrub.h"
#include "recctl/commands/command.h"
#include "recctl/output/table.h"
#include "recctl/rewrite/save.h"

static const struct {
	const char *flag;
	const char *noun;
	const char *separators;
	const char *advice;
} kinds[SCRUB_KINDS] = {
	[SCRUB_EVENTS] = { "drop-events", "event type", PATTERNS_OF_NAMES,
			   "'recctl summary' lists the types" },
	[SCRUB_FIELDS] = { "drop-fields", "field", PATTERNS_OF_NAMES,
			   "a field is NAME or TYPE.NAME, as 'recctl print' shows them" },
	[SCRUB_THREADS] = { "drop-threads", "thread", ",",
			    "'recctl view threads' lists them; Linux cuts a name at 15 bytes" },
};

static int read_patterns(const struct call *call, struct scrub *scrub)
{
	bool any = false;

	for (size_t i = 0; i < SCRUB_KINDS; i++) {
		for (const char *const *list = call_flags(call, kinds[i].flag); *list; list++) {
			if (!patterns_add(&scrub->lists[i].patterns, *list, kinds[i].separators))
				return report(STATUS_USAGE, "--%s is empty", kinds[i].flag);
			any = true;
		}
	}
	if (any)
		return STATUS_OK;
	report(0, "scrub needs --drop-events, --drop-fields or --drop-threads");
	return hint(STATUS_USAGE, "'recctl dump' saves a source as it is");
}

/* A slip in a pattern would leave the secret in a file that is believed to be clean. */
static int check_matches(const struct scrub *scrub)
{
	bool failed = false;

	for (size_t i = 0; i < SCRUB_KINDS; i++) {
		if (patterns_report_unmatched(&scrub->lists[i].patterns, kinds[i].noun)) {
			hint(0, "%s", kinds[i].advice);
			failed = true;
		}
	}
	return failed ? report(STATUS_FAILED, "nothing was written, since it may not be clean")
		      : STATUS_OK;
}

static void list_removed(const struct scrub *scrub, FILE *stream)
{
	static const char *const columns[] = { "REMOVED", "NAME", "COUNT" };
	struct table *table = NULL;

	for (size_t i = 0; i < SCRUB_KINDS; i++) {
		const struct scrub_list *list = &scrub->lists[i];

		for (size_t j = 0; i != SCRUB_THREADS && j < list->patterns.count; j++)
			if (!list->patterns.items[j].used)
				report(0,
				       "--%s '%s' removed nothing: it matches only types that have "
				       "no events here",
				       kinds[i].flag, list->patterns.items[j].text);
		for (size_t j = 0; j < list->removed.count; j++) {
			struct fr_jfr_string name = names_text(&list->removed, j);

			if (!table)
				table = table_open(stream, TABLE_ALIGNED, columns,
						   FR_COUNT(columns));
			table_string(table, kinds[i].noun);
			table_text(table, name.bytes, name.length);
			table_unsigned(table, ((const uint64_t *)list->counts.data)[j]);
		}
	}
	if (table)
		table_close(table);
}

static int run(const struct call *call)
{
	struct scrub scrub = { 0 };
	struct save save = { .source = call->operands[0],
			     .output = call_flag(call, "output"),
			     .scrub = &scrub };
	int status = read_patterns(call, &scrub);

	if (!status && !save.output)
		status = report(STATUS_USAGE, "scrub needs -o FILE: it leaves its source as it is");
	if (!status)
		status = call_range(call, &save.range);
	if (!status)
		status = save_write(&save);
	if (!status)
		status = check_matches(&scrub);
	if (!status)
		status = save_commit(&save);
	if (!status)
		list_removed(&scrub, save_messages(&save));
	scrub_free(&scrub);
	return save_close(&save, status);
}

const struct command scrub_command = {
	.name = "scrub",
	.operands = "SOURCE -o FILE",
	.operands_min = 1,
	.operands_max = 1,
	.purpose = "Save a copy without chosen event types, fields or threads",
	.details = "The strings, stacks, symbols and modules that only they used go with them.\n"
		   "Each option takes shell patterns split by commas, and may be repeated. If a\n"
		   "pattern matches nothing, no file is written. The source is left as it is.\n"
		   "The same text may be in other events too, so search the copy before you\n"
		   "pass it on.\n",
	.examples = "  recctl scrub a.jfr -o safe.jfr --drop-events app.Login --drop-fields token\n"
		    "  recctl scrub app -o safe.jfr --drop-threads 'tenant-*'\n"
		    "  recctl scrub jvm.jfr -o safe.jfr --drop-events 'Initial*'\n",
	.flags = {
		{ .name = "output", .letter = 'o', .value = "FILE",
		  .help = "where to write; - is standard output" },
		{ .name = "drop-events", .value = "LIST",
		  .help = "these types, as in app.Login,Dump", .repeats = true },
		{ .name = "drop-fields", .value = "LIST",
		  .help = "these fields, as in token,Request.path", .repeats = true },
		{ .name = "drop-threads", .value = "LIST",
		  .help = "these threads, by name or id, and their events", .repeats = true },
		FLAG_SINCE,
		FLAG_UNTIL,
	},
	.run = run,
};
