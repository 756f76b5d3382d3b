/* recctl/output/terminal.h - what is done only on a terminal: fitting, colour and progress.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_TERMINAL_H
#define RECCTL_TERMINAL_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define COLOUR_BOLD "\033[1m"
#define COLOUR_OFF "\033[0m"

/* In columns, or 0 if the stream is no terminal. */
size_t terminal_width(FILE *stream);

/* Never with NO_COLOR set, or TERM=dumb. */
bool terminal_has_colour(FILE *stream);

/* For long work that writes nothing meanwhile; cheap enough to call for each chunk. After half a
 * second it draws a bar on standard error, if that is a terminal. `total` is 0 if unknown. Ends
 * the program quietly if the reader of standard output has gone. */
void progress_show(uint64_t done, uint64_t total);

/* The result goes elsewhere, so it is wanted even if nobody reads standard output. */
void progress_is_for_file(void);

/* Call it before writing. Messages and tables do so themselves. */
void progress_clear(void);

#endif
