/* recctl/commands/live.h - what the commands that talk to live processes share.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_LIVE_H
#define RECCTL_LIVE_H

#include "recctl/source/scope.h"

/* Asks as the repository's owner. Says what went wrong, and then returns NULL. */
const char *live_ask(const struct scope *scope, const struct fr_found *recording, enum fr_verb verb,
		     const char *argument);

/* One line of a name and a value, in two columns. */
void live_show(const char *name, const char *value, size_t length);

/* The same for each line of a reply. */
void live_show_reply(const char *text);

#endif
