/* storage/error.c - see error.h.
 *
 * The sentence hangs on a pthread key: as thread-local data it would use up the little static
 * space that the loader keeps for libraries loaded late.
 */
#include "storage/error.h"

#include "storage/text.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool have_key;

/* In place of a buffer that could not be had. */
static char no_memory[] = "out of memory";

static void free_sentence(void *kept)
{
	if (kept != no_memory)
		free(kept);
}

static void make_key(void)
{
	have_key = pthread_key_create(&key, free_sentence) == 0;
}

static char *sentence(void)
{
	pthread_once(&key_once, make_key);
	return have_key ? pthread_getspecific(key) : NULL;
}

/* The buffer stays where it is, so an old pointer to it is stale at worst. A long path loses its
 * middle, since the cause comes last. */
static void set_sentence(const char *cause, const char *format, va_list arguments)
{
	char *kept = sentence(), *start, *whole;
	int length;

	if (!have_key)
		return;
	if (!kept || kept == no_memory) {
		kept = calloc(1, FR_ERROR_MAX);
		if (pthread_setspecific(key, kept ? kept : no_memory) || !kept) {
			free(kept);
			return;
		}
	}
	length = vasprintf(&start, format, arguments);
	if (length >= 0) {
		length = asprintf(&whole, "%s%s%s", start, *cause ? ": " : "", cause);
		free(start);
	}
	if (length < 0) {
		memcpy(kept, no_memory, sizeof(no_memory));
		return;
	}
	if (length < FR_ERROR_MAX)
		memcpy(kept, whole, (size_t)length + 1);
	else
		snprintf(kept, FR_ERROR_MAX, "%.*s...%s", FR_ERROR_MAX / 2 - 4, whole,
			 whole + length - FR_ERROR_MAX / 2);
	free(whole);
}

int fr_fail(int err, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	set_sentence("", format, arguments);
	va_end(arguments);
	return err;
}

int fr_fail_errno(int err, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	set_sentence(fr_errno_text(err), format, arguments);
	va_end(arguments);
	return err;
}

const char *frec_error(void)
{
	const char *text = sentence();

	return text ? text : "";
}
