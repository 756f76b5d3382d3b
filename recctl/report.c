/* recctl/report.c - see report.h. */
#include "recctl/report.h"

#include "recctl/output/escape.h"
#include "recctl/output/terminal.h"

#include <stdarg.h>
#include <stdlib.h>

static struct fr_bytes *diverted;
static bool (*admits)(const struct fr_bytes *line);

void report_only_if(bool (*admit)(const struct fr_bytes *line))
{
	admits = admit;
}

void report_divert(struct fr_bytes *to)
{
	diverted = to;
}

static void say(const char *prefix, const char *format, va_list arguments)
{
	struct fr_bytes line = { 0 };
	char *message;

	message = formatted(format, arguments);
	put(&line, prefix);
	put_escaped(&line, message, strlen(message), ESCAPE_PLAIN);
	put_char(&line, '\n');
	if (diverted) {
		put_bytes(diverted, line.data, line.size);
	} else if (!admits || admits(&line)) {
		progress_clear();
		fflush(stdout); /* Keeps the order where both streams go to one place. */
		fwrite(line.data, 1, line.size, stderr);
	}
	fr_bytes_free(&line);
	free(message);
}

int report(int status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("recctl: ", format, arguments);
	va_end(arguments);
	return status;
}

int hint(int status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("hint: ", format, arguments);
	va_end(arguments);
	return status;
}

const char *source_title(const char *name)
{
	return strcmp(name, "-") ? name : "standard input";
}

void out_of_memory(void)
{
	fputs("recctl: out of memory\n", stderr);
	exit(STATUS_FAILED);
}
