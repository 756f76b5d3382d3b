/* recctl/commands/live.c - see live.h. */
#include "recctl/commands/live.h"

#include "recctl/output/escape.h"
#include "storage/clock.h"

#include <errno.h>

#define PATIENCE (3 * FR_SECOND)
#define NAME_WIDTH 13

const char *live_ask(const struct scope *scope, const struct fr_found *recording, enum fr_verb verb,
		     const char *argument)
{
	int pid = recording->identity.pid, err;
	const char *text;

	owner_become(scope->owner);
	err = scope_ask(scope, recording, verb, argument, PATIENCE, &text);
	owner_leave();
	if (!err)
		return text;
	output_finish();
	if (text)
		report(0, "process %d: %s", pid, text);
	else if (err == -ETIMEDOUT)
		report(0, "process %d does not answer; it may be stopped, or in a debugger", pid);
	else
		report(0, "cannot reach the control socket of process %d: %s", pid, strerror(-err));
	if (!text)
		hint(0, "'recctl dump' works without it");
	return NULL;
}

void live_show(const char *name, const char *value, size_t length)
{
	struct fr_bytes line = { 0 };

	put_escaped(&line, name, strcspn(name, "\t\n"), ESCAPE_PLAIN);
	do
		put_char(&line, ' ');
	while (line.size < NAME_WIDTH);
	put_escaped(&line, value, length, ESCAPE_PLAIN);
	put_char(&line, '\n');
	output_send(stdout, &line);
	fr_bytes_free(&line);
}

void live_show_reply(const char *text)
{
	while (*text) {
		const char *value = text + strcspn(text, "\t\n");
		size_t length;

		value += *value == '\t';
		length = strcspn(value, "\n");
		live_show(text, value, length);
		text = value + length + (value[length] != '\0');
	}
}
