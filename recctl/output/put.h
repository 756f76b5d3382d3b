/* recctl/output/put.h - builds output in memory and sends it to a stream.
 *
 * Running out of memory ends the program, and so does a failed write: quietly and with status 0
 * if the reader has closed the pipe, else with a message.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_PUT_H
#define RECCTL_PUT_H

#include "recctl/report.h"
#include "storage/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* How much is worth gathering before it is sent. */
#define OUTPUT_BATCH (64 * FR_KIB)

static inline void put_bytes(struct fr_bytes *out, const void *bytes, size_t length)
{
	if (length) {
		memcpy(must(fr_bytes_room(out, length)), bytes, length);
		out->size += length;
	}
}

static inline void put(struct fr_bytes *out, const char *text)
{
	put_bytes(out, text, strlen(text));
}

static inline void put_char(struct fr_bytes *out, char c)
{
	put_bytes(out, &c, 1);
}

/* Padded with zeros to at least `digits`, of which there may be 20. */
void put_digits(struct fr_bytes *out, uint64_t number, unsigned digits);
void put_unsigned(struct fr_bytes *out, uint64_t number);
void put_signed(struct fr_bytes *out, int64_t number);
void put_hex(struct fr_bytes *out, uint64_t number);
void put_format(struct fr_bytes *out, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* The caller frees these. */
char *new_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *formatted(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* With enough digits to be read back as the same double, or float if `single`. The others are
 * NaN, Infinity and -Infinity, which the second function quotes. */
void put_real(struct fr_bytes *out, double number, bool single);
void put_json_real(struct fr_bytes *out, double number, bool single);

/* Leaves `out` empty. */
void output_send(FILE *stream, struct fr_bytes *out);

/* Makes sure that all that was written to standard output has arrived. */
void output_finish(void);

#endif
