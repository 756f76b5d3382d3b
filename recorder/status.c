/* recorder/status.c - see recorder.h. What "recctl status" shows of a live process: lines of a
 * name, a tab and a value. */
#include "checkpoint/registry.h"
#include "checkpoint/trigger.h"
#include "profiler/profiler.h"
#include "recorder/service.h"
#include "storage/epoch.h"
#include "storage/text.h"
#include "storage/units.h"

#include <errno.h>
#include <inttypes.h>

static void write_error(FILE *out, const char *start, int err)
{
	if (err)
		fprintf(out, "%s: %s\n", start, fr_errno_text(err));
}

static void write_arena(const struct fr_site *site, FILE *out)
{
	struct fr_folder folder = fr_site_folder(site);
	char size[FR_UNITS_MAX], used[FR_UNITS_MAX];

	fprintf(out, "arena\t%s in ", fr_spell_size(site->arena.size, size));
	if (site->arena_place == FR_PLACES)
		fputs("private memory; recovery after a kill is off\n", out);
	else if (!fr_exists_at(folder.dirs[site->arena_place], FR_ARENA_FILE))
		fputs("a file that was removed; recovery after a kill is off\n", out);
	else
		fprintf(out, "%s\n",
			site->arena_place == FR_SHADOW ? site->identity.arenas : "the repository");
	fprintf(out, "buffers\t%s of it in use\n",
		fr_spell_size(fr_buffers_size(&site->arena), used));
	if (site->errors[FR_SHADOW])
		fprintf(out, "warning\tthe arena could not be put in %s", site->identity.arenas);
	write_error(out, "", site->errors[FR_SHADOW]);
	fr_folder_close(&folder);
}

static void write_warnings(struct fr_recorder *recorder, FILE *out)
{
	int64_t pinned = atomic_load(&recorder->pinned_since);
	int index = atomic_load(&recorder->index_error);

	write_error(out, "warning\tevents cannot be stored", atomic_load(&recorder->flush_error));
	if (index)
		fprintf(out, "warning\tthe index is behind: %s\n",
			index == -EBUSY ? "another program has it locked"
					: "this process cannot update it, but recctl will");
	if (atomic_load(&recorder->spool.disk_error) == -EACCES && recorder->site.open_modes)
		fputs("note\tto record after dropping privileges, the repository needs mode 0700\n",
		      out);
	if (pinned && fr_now() - pinned > FR_SECOND)
		fprintf(out,
			"warning\ta thread has been inside an event for %" PRId64
			" s, so the pools are not renewed\n",
			(fr_now() - pinned) / FR_SECOND);
	if (!atomic_load(&recorder->site.table_tid))
		fputs("warning\tdescriptors are shared with the host, which must not close them\n",
		      out);
	if (atomic_load(&fr_epoch) & FR_EPOCH_FENCE)
		fputs("warning\tmembarrier() is not available, so each event costs a fence\n", out);
	fr_registry_describe_idle_rules(out);
}

void fr_status_write(struct fr_recorder *recorder, FILE *out)
{
	const struct fr_drain_totals *totals = &recorder->spool.drain.totals;
	int disk = atomic_load(&recorder->spool.disk_error);

	if (disk < 0)
		write_error(out, "storage\tmemory, since the disk cannot be written", disk);
	else
		fprintf(out, "storage\t%s\n", disk ? "memory (disk=off)" : "disk");
	write_arena(&recorder->site, out);
	fprintf(out, "clock\t%s\n",
		atomic_load(&fr_clock_uses_counter) ? FR_COUNTER_NAME : "CLOCK_MONOTONIC");
	fr_registry_describe(out);
	fprintf(out,
		"events\t%" PRIu64 " recorded, %" PRIu64 " lost, %" PRIu64
		" throttled, at the last flush\n",
		totals->events, totals->lost, totals->throttled);
	fprintf(out, "chunks\t%" PRIu64 " sealed\n", atomic_load(&recorder->spool.sealed));
	if (fr_triggers_ignored())
		fprintf(out, "triggers\t%" PRIu64 " ignored in a cool-down\n",
			fr_triggers_ignored());
	fr_profiler_status(out);
	fr_service_write_settings(out);
	write_warnings(recorder, out);
}
