/* recctl/commands/index.c - recctl index and recctl recover: the upkeep of a repository.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/command.h"
#include "recctl/output/human.h"
#include "recctl/sql/tables.h"
#include "storage/error.h"

static int show_totals(const struct scope *scope)
{
	static const char *const nouns[] = { "recording", "chunk", "event", "dump" };
	struct fr_database index;
	struct fr_bytes line = { 0 };
	sqlite3_stmt *row;

	fr_database_open(&index, scope->repository, scope->path, FR_INDEX_FILE, false,
			 TABLES_BUSY_MS);
	row = fr_database_run(&index,
			      "SELECT (SELECT count(*) FROM recordings), count(*), sum(events),"
			      " (SELECT count(*) FROM dumps) FROM chunks",
			      "");
	for (int i = 0; row && i < (int)FR_COUNT(nouns); i++) {
		put(&line, i ? ", " : "The index has ");
		put_count(&line, (uint64_t)sqlite3_column_int64(row, i), nouns[i]);
	}
	fr_database_close(&index);
	put(&line, row ? "\n" : "");
	output_send(stdout, &line);
	fr_bytes_free(&line);
	return index.err;
}

static int update_index(struct scope *scope, bool rebuild, bool quiet)
{
	bool damaged = false;
	int err;

	if (scope->repository < 0)
		return quiet ? STATUS_OK
			     : report(STATUS_FAILED, "%s has nothing on disk", scope->name);
	owner_become(scope->owner);
	err = tables_update(scope, rebuild, &damaged);
	if (!err && !quiet)
		err = show_totals(scope);
	owner_leave();
	if (err)
		return report(STATUS_FAILED, "cannot update %s/%s: %s", scope->path, FR_INDEX_FILE,
			      frec_error());
	return damaged ? STATUS_DAMAGED : STATUS_OK;
}

static int run_index(const struct call *call)
{
	struct scope scope;
	int status = scope_open_repository(call->operands[0], &scope, NULL, NULL);

	if (status)
		return status;
	status = update_index(&scope, call_flag(call, "rebuild") != NULL, false);
	scope_close(&scope);
	return status;
}

struct outcome {
	size_t count;
	int status;
};

static void tell(void *context, const struct fr_recovered *recovered)
{
	const struct fr_identity *identity = recovered->identity;
	struct outcome *outcome = context;

	outcome->count++;
	if (recovered->err) {
		outcome->status = report(STATUS_FAILED, "cannot recover %s: %s", identity->id,
					 strerror(-recovered->err));
		return;
	}
	printf("%s (pid %d): %s%s%s\n", identity->id, identity->pid,
	       recovered->empty ? "empty, and so removed" : fr_state_names[recovered->state],
	       recovered->state != FR_UNCLEAN || recovered->had_arena
		       ? ""
		       : "; without its arena, events since the last flush are lost",
	       recovered->damaged ? "; part of it was damaged" : "");
	if (recovered->damaged && !outcome->status)
		outcome->status = STATUS_DAMAGED;
}

static int run_recover(const struct call *call)
{
	struct outcome outcome = { 0 };
	struct scope scope;
	int status = scope_open_repository(call->operands[0], &scope, tell, &outcome);

	if (status)
		return status;
	if (!outcome.count)
		puts("Nothing needs to be recovered");
	if (outcome.status != STATUS_FAILED)
		status = update_index(&scope, false, true);
	scope_close(&scope);
	return outcome.status ? outcome.status : status;
}

const struct command index_command = {
	.name = "index",
	.operands = "DIR",
	.operands_min = 1,
	.operands_max = 1,
	.purpose = "Bring a repository's index up to date with its files",
	.details =
		"The index is a cache: a missing or damaged one is rebuilt, with the same ids.\n",
	.examples = "  recctl index /var/lib/app/rec\n"
		    "  recctl index /var/lib/app/rec --rebuild\n",
	.flags = { { .name = "rebuild", .help = "read every chunk again" } },
	.run = run_index,
};

const struct command recover_command = {
	.name = "recover",
	.operands = "DIR",
	.operands_min = 1,
	.operands_max = 1,
	.purpose = "Salvage the recordings of processes that were killed",
	.details = "It stores the events that were still in their arenas, writes the crash dumps "
		   "that\n"
		   "are due, and frees the shared memory. Every other command does the same "
		   "silently,\n"
		   "and so does the service's next start.\n",
	.examples = "  recctl recover /var/lib/app/rec\n",
	.run = run_recover,
};
