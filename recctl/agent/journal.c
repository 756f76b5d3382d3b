/* recctl/agent/journal.c - see journal.h. */
#include "recctl/agent/journal.h"

#include "recctl/output/escape.h"
#include "storage/clock.h"
#include "storage/hash.h"
#include "storage/map.h"

#include <stdarg.h>
#include <stdlib.h>

#define SILENCE (3600 * FR_SECOND)
#define REMEMBERED_MAX 4096

static bool is_news(const struct fr_bytes *line)
{
	static struct fr_map silent_until;
	uint64_t *until;

	if (silent_until.count > REMEMBERED_MAX)
		fr_map_free(&silent_until);
	until = must(fr_map_at(&silent_until, fr_hash(line->data, line->size) | 1));
	if ((int64_t)*until > fr_now())
		return false;
	*until = (uint64_t)(fr_now() + SILENCE);
	return true;
}

void journal_begin(void)
{
	report_only_if(is_news);
}

void tell(const char *format, ...)
{
	struct fr_bytes line = { 0 };
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = formatted(format, arguments);
	va_end(arguments);
	put_escaped(&line, text, strlen(text), ESCAPE_PLAIN);
	put_char(&line, '\n');
	fwrite(line.data, 1, line.size, stdout);
	fflush(stdout);
	fr_bytes_free(&line);
	free(text);
}
