/* recctl/output/put.c - see put.h. */
#include "recctl/output/put.h"

#include <errno.h>
#include <float.h>
#include <langinfo.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

void put_digits(struct fr_bytes *out, uint64_t number, unsigned digits)
{
	char room[20], *end = room + sizeof(room), *at = end;

	do {
		*--at = (char)('0' + number % 10);
		number /= 10;
	} while (number || end - at < digits);
	put_bytes(out, at, (size_t)(end - at));
}

void put_unsigned(struct fr_bytes *out, uint64_t number)
{
	put_digits(out, number, 1);
}

void put_signed(struct fr_bytes *out, int64_t number)
{
	if (number < 0)
		put_char(out, '-');
	put_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void put_hex(struct fr_bytes *out, uint64_t number)
{
	put(out, "0x");
	for (int shift = (63 - __builtin_clzll(number | 1)) & ~3; shift >= 0; shift -= 4)
		put_char(out, "0123456789abcdef"[number >> shift & 15]);
}

char *formatted(const char *format, va_list arguments)
{
	char *text;

	return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *new_text(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = formatted(format, arguments);
	va_end(arguments);
	return text;
}

void put_format(struct fr_bytes *out, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = formatted(format, arguments);
	va_end(arguments);
	put(out, text);
	free(text);
}

void put_real(struct fr_bytes *out, double number, bool single)
{
	const char *point, *found;
	char text[32];

	if (!isfinite(number)) {
		put(out, isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
		return;
	}
	for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, number);
		if ((single ? strtof(text, NULL) : strtod(text, NULL)) == number)
			break;
	}
	/* A program that has loaded the SQL extension may be in any locale. */
	point = nl_langinfo(RADIXCHAR);
	found = strstr(text, point);
	put_bytes(out, text, found ? (size_t)(found - text) : strlen(text));
	if (found) {
		put_char(out, '.');
		put(out, found + strlen(point));
	} else if (!strchr(text, 'e')) {
		put(out, ".0"); /* Read as an integer, -0 would lose its sign. */
	}
}

void put_json_real(struct fr_bytes *out, double number, bool single)
{
	const char *quote = isfinite(number) ? "" : "\"";

	put(out, quote);
	put_real(out, number, single);
	put(out, quote);
}

static _Noreturn void write_failed(void)
{
	/* Not exit(): in mid-work LeakSanitizer misses the pointers that are in mapped pages. */
	if (errno == EPIPE)
		_exit(STATUS_OK);
	exit(report(STATUS_FAILED, "cannot write the output: %s", strerror(errno)));
}

void output_send(FILE *stream, struct fr_bytes *out)
{
	if (out->size && (fwrite(out->data, 1, out->size, stream) < out->size || fflush(stream)))
		write_failed();
	fr_bytes_clear(out);
}

void output_finish(void)
{
	if (fflush(stdout) || ferror(stdout))
		write_failed();
}
