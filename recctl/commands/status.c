/* recctl/commands/status.c - recctl status: how the live recordings are doing, or how the last
 * one ended.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/command.h"
#include "recctl/commands/live.h"
#include "recctl/output/human.h"

static void show(const char *name, const char *value)
{
	if (*value)
		live_show(name, value, strlen(value));
}

static void show_identity(const struct scope *scope, const struct fr_found *recording)
{
	const struct fr_identity *identity = &recording->identity;
	struct fr_bytes text = { 0 };

	show("recording", identity->id);
	show("parent", identity->parent);
	show("service", identity->service);
	put_signed(&text, identity->pid);
	live_show("pid", (char *)text.data, text.size);
	fr_bytes_clear(&text);
	put_time(&text, identity->start_ns);
	live_show("started", (char *)text.data, text.size);
	show("state", fr_state_names[fr_found_state(recording)]);
	show("repository", scope->path);
	fr_bytes_free(&text);
}

static int run(const struct call *call)
{
	struct scope scope;
	int status = scope_open_repository(call->operands[0], &scope, NULL, NULL);
	size_t shown = 0;

	if (status)
		return status;
	for (size_t i = 0; i < scope.count; i++) {
		const struct fr_found *recording = &scope.recordings[i];
		bool live = recording->alive && recording->known && recording->state == FR_LIVE;
		const char *text;

		if (!live && (shown || i + 1 < scope.count))
			continue;
		if (shown++)
			puts("");
		show_identity(&scope, recording);
		text = live ? live_ask(&scope, recording, FR_VERB_STATUS, "") : "";
		if (text)
			live_show_reply(text);
		else
			status = STATUS_FAILED;
	}
	if (!shown)
		status = report(STATUS_FAILED, "%s has no recordings", call->operands[0]);
	scope_close(&scope);
	return status;
}

const struct command status_command = {
	.name = "status",
	.operands = "SOURCE",
	.operands_min = 1,
	.operands_max = 1,
	.purpose = "Show a recording's state, settings, losses and warnings",
	.details =
		"It shows each live process of the source, or if there is none, how the last one\n"
		"ended. The counts are those of the last flush.\n",
	.examples = "  recctl status 4711\n"
		    "  recctl status /var/lib/app/rec\n",
	.run = run,
};
