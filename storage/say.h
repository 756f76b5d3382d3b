/* storage/say.h - the few lines that the library writes to the host's standard error.
 *
 * Threads: any.
 * Signals: safe, and errno is kept.
 */
#ifndef FR_SAY_H
#define FR_SAY_H

#include "storage/compiler.h"

/* Writes "flightrec: ", the text without control characters, and a newline. A stream that is closed
 * or at its limit does not get the host a signal. */
FR_PRIVATE void fr_shared_say(const char *text);
/* The same of "PROGRAM WHAT: CAUSE". */
FR_PRIVATE void fr_shared_say_of(const char *program, const char *what, const char *cause);

#endif
