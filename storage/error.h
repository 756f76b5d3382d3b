/* storage/error.h - the sentence that frec_error() gives the calling thread.
 *
 * Threads: any; each has its own sentence.
 * Signals: not safe. Signal-safe code returns a bare negative errno, and its caller words it.
 */
#ifndef FR_ERROR_H
#define FR_ERROR_H

#include <flightrec.h>

#define FR_ERROR_MAX 1024

/* Both set the sentence and return err, a negative errno. The second adds ": " and err's own
 * text. frec_error() may be among the arguments. */
int fr_fail(int err, const char *format, ...) __attribute__((format(printf, 2, 3)));
int fr_fail_errno(int err, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
