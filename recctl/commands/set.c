/* recctl/commands/set.c - recctl set: changes the settings of live processes.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/flags.h"
#include "recctl/commands/live.h"
#include "recctl/output/put.h"
#include "storage/error.h"

#include <inttypes.h>
#include <stdlib.h>

/* Here first, so that a mistake reaches none of a service's workers, and none needs to be able to
 * read a config file. */
static int put_settings(struct fr_bytes *out, const char *typed)
{
	struct fr_settings *settings = must(malloc(sizeof(*settings)));
	struct fr_expansion expansion = { 0 };
	const char *text = NULL;

	fr_settings_init(settings);
	if (!fr_settings_expand(settings, typed, true, &expansion))
		text = fr_expansion_text(&expansion);
	if (text)
		put_bytes(out, text, strlen(text) + 1);
	if (text && expansion.left_out.size)
		report(0, "these apply only at a start, and are left as they are: %.*s",
		       (int)expansion.left_out.size, expansion.left_out.data);
	free(settings);
	fr_bytes_free(&expansion.pairs);
	fr_bytes_free(&expansion.left_out);
	if (text)
		return STATUS_OK;
	report(0, "%s", frec_error());
	return hint(STATUS_USAGE, "'recctl help set' lists the settings");
}

/* Puts what the request `lend` begins with, if there is a --for. */
static int put_term(struct fr_bytes *out, const struct call *call)
{
	int64_t span = 0;
	int status = call_span(call, "for", 1, FR_LOAN_LONGEST, &span);

	if (span)
		put_format(out, "%" PRId64 " 0 ", span);
	return status;
}

static int apply(const struct scope *scope, const char *request, const char *span)
{
	int status = STATUS_OK;
	bool any = false;

	for (const struct fr_found *recording = scope->recordings;
	     recording < scope->recordings + scope->count; recording++) {
		const char *remarks;

		if (!recording->alive || !recording->known)
			continue;
		any = true;
		remarks = live_ask(scope, recording, span ? FR_VERB_LEND : FR_VERB_SET, request);
		if (!remarks) {
			status = STATUS_FAILED;
			continue;
		}
		printf("Changed the settings of process %d%s%s\n", recording->identity.pid,
		       span ? " for " : "", span ? span : "");
		live_show_reply(remarks);
	}
	return any ? status : report(STATUS_FAILED, "no process is recording in %s", scope->path);
}

static int run(const struct call *call)
{
	const char *span = call_flag(call, "for");
	struct fr_bytes text = { 0 }, request = { 0 };
	int status = put_term(&request, call);
	struct scope scope;

	/* A word without a key belongs to the value before it, as in: max-age=5 min */
	for (int i = 1; i < call->operand_count; i++) {
		const char *word = call->operands[i];

		put(&text, i == 1 ? "" : strchr(word, '=') && *word != '=' ? "\n" : " ");
		put(&text, word);
	}
	put_char(&text, '\0');
	if (!status)
		status = put_settings(&request, (char *)text.data);
	if (!status)
		status = scope_open_repository(call->operands[0], &scope, NULL, NULL);
	if (!status) {
		status = apply(&scope, (char *)request.data, span);
		scope_close(&scope);
	}
	fr_bytes_free(&text);
	fr_bytes_free(&request);
	return status;
}

static void list_settings(void)
{
	puts("\nSettings, with their defaults:");
	fr_settings_describe(stdout, false);
}

const struct command set_command = {
	.name = "set",
	.operands = "SOURCE KEY=VALUE...",
	.operands_min = 2,
	.operands_max = INT_MAX,
	.purpose = "Change the settings of a live process, or of all of a service",
	.details =
		"A process applies all the changes or none. EVENT is a name or a pattern with *.\n",
	.more_help = list_settings,
	.examples = "  recctl set 4711 app.Request.threshold=5ms app.Request.stack=on\n"
		    "  recctl set nginx 'disable=app.Cache*' max-age=2h\n"
		    "  recctl set app config=/etc/app/flightrec.conf\n"
		    "  recctl set app wall=50ms --for 2m\n",
	.flags = { { .name = "for",
		     .value = "SPAN",
		     .help = "the process undoes the changes after that long" } },
	.run = run,
};
