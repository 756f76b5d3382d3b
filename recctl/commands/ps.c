/* recctl/commands/ps.c - recctl ps: lists the processes that are recording.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/flags.h"
#include "recctl/output/table.h"
#include "recctl/source/processes.h"

static int run(const struct call *call)
{
	static const char *const titles[] = { "PID", "SERVICE", "STARTED", "REPOSITORY" };
	static const char *const names[] = { "pid", "service", "start_ns", "repository" };
	struct fr_bytes processes = { 0 };
	const struct process *all;
	enum table_format format;
	struct table *table;

	if (table_parse_format(call_flag(call, "format"), &format))
		return STATUS_USAGE;
	table = table_open(stdout, format, format == TABLE_ALIGNED ? titles : names,
			   FR_COUNT(names));
	processes_find(0, &processes);
	all = (const struct process *)processes.data;
	for (size_t i = 0; i < processes.size / sizeof(*all); i++) {
		const struct fr_identity *identity = &all[i].found.identity;

		table_integer(table, all[i].pid);
		table_string(table, identity->service);
		table_time(table, identity->start_ns);
		table_string(table, identity->repository);
	}
	table_close(table);
	fr_bytes_free(&processes);
	return STATUS_OK;
}

const struct command ps_command = {
	.name = "ps",
	.operands = "",
	.purpose = "List the processes that are recording",
	.details = "Root sees all of them, in containers too; other users see their own.\n",
	.examples = "  recctl ps\n"
		    "  recctl ps --format json\n",
	.flags = { FLAG_FORMAT },
	.run = run,
};
