/* recctl/commands/flags.h - the flags that several commands share, and how each is read.
 *
 * All of these return an exit status, having said what is wrong. A flag that the command does not
 * declare counts as not given. The call must outlive what is read from it.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_FLAGS_H
#define RECCTL_FLAGS_H

#include "recctl/commands/command.h"
#include "recctl/patterns.h"
#include "recctl/profile/profile.h"

/* clang-format off */
#define FLAGS_STYLE \
	{ .name = "style", .value = "STYLE", .repeats = true, \
	  .help = "how frames are named, as in library,line" }, \
	{ .name = "include", .value = "PATTERN", .repeats = true, \
	  .help = "only stacks with such a frame or thread" }, \
	{ .name = "exclude", .value = "PATTERN", .repeats = true, \
	  .help = "no stacks with such a frame or thread" }, \
	{ .name = "debug-dir", .value = "DIR", .repeats = true, \
	  .help = "look here too for binaries and debug files" }
#define FLAG_THREADS \
	{ .name = "threads", .value = "LIST", .repeats = true, \
	  .help = "only these threads, as in 'main,worker*,4712'" }
#define FLAG_EVENTS(text) { .name = "events", .value = "LIST", .repeats = true, .help = (text) }
#define FLAG_PROFILE \
	{ .name = "profile", .value = "KIND", \
	  .help = "cpu (the default), wall, heap, live, locks or faults" }
#define FLAG_FORMAT \
	{ .name = "format", .value = "FORMAT", \
	  .help = "table (the default), or csv or json with raw values" }
#define FLAG_TOP { .name = "top", .value = "N", .help = "at most N rows; 0 for all" }
/* clang-format on */

/* FLAGS_STYLE and --threads. */
int call_style(const struct call *call, struct style *style);
/* Explains STYLE and PATTERN: a command's more_help. */
void style_help(void);

int call_profile(const struct call *call, enum profile_kind *kind);
int call_events(const struct call *call, struct patterns *types);

/* A whole number, from 0. Without the flag, `number` stays as it is. */
int call_number(const struct call *call, const char *name, size_t *number);

/* In nanoseconds; `most` is whole days. Without the flag, `span` stays as it is. */
int call_span(const struct call *call, const char *name, int64_t least, int64_t most,
	      int64_t *span);

/* The flags of `view` and `diff`, but for --events. */
struct view;
int call_view(const struct call *call, struct view *view);

/* Whether the text is that word, in any letter case and with any spaces around it. */
bool is_spelling_of(const char *text, const char *word);

#endif
