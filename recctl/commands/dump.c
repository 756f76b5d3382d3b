/* recctl/commands/dump.c - recctl dump: saves a source as one JFR file.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/command.h"
#include "recctl/rewrite/save.h"

static int run(const struct call *call)
{
	struct save save = { .source = call->operands[0], .output = call_flag(call, "output") };
	int status = call_range(call, &save.range);

	if (!status)
		status = save_write(&save);
	if (!status)
		status = save_commit(&save);
	return save_close(&save, status);
}

const struct command dump_command = {
	.name = "dump",
	.operands = "SOURCE",
	.operands_min = 1,
	.operands_max = 1,
	.purpose = "Save events as one JFR file, for any JFR tool",
	.details = "The file is readable only by its owner, and appears when it is whole.\n"
		   "Without -o it is flightrec-SERVICE-TIME.jfr in the current directory.\n"
		   "The recordings of several processes are merged. A name that ends in .gz or\n"
		   ".lz4 is compressed; most other JFR tools read only a plain file.\n",
	.examples = "  recctl dump 4711\n"
		    "  recctl dump /var/lib/app/rec --since 14:03 --until 14:05 -o incident.jfr\n"
		    "  recctl dump app -o app.jfr.gz\n",
	.flags = {
		{ .name = "output", .letter = 'o', .value = "FILE",
		  .help = "where to write; - is standard output" },
		FLAG_SINCE,
		FLAG_UNTIL,
	},
	.run = run,
};
