/* recctl/profile/style.h - the flags that every command which shows stacks shares.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_STYLE_H
#define RECCTL_STYLE_H

#include "recctl/commands/command.h"

enum style_bit {
	STYLE_LIBRARY = 1 << 0,	  /* libc.so.6`read */
	STYLE_SHORT = 1 << 1,	  /* HashMap.get, vector::push_back */
	STYLE_SIGNATURE = 1 << 2, /* with the types of the parameters */
	STYLE_MANGLED = 1 << 3,
	STYLE_KIND = 1 << 4,	 /* _[i], _[j], _[k] */
	STYLE_LINE = 1 << 5,	 /* parse (http.c:120) */
	STYLE_THREAD = 1 << 6,	 /* [name tid=N] as the outermost frame */
	STYLE_RECORDED = 1 << 7, /* no later symbols: no binary or debug file is opened */
};

/* All zero is the default. The lists end with NULL, or are NULL, and are not copied. */
struct style {
	unsigned bits;
	const char *const *include;
	const char *const *exclude;
	const char *const *debug_dirs;
	const char *thread; /* only threads with such a name, or this id */
	/* Set by a command that needs each frame's address, file and line. Otherwise frames that
	 * read alike are one frame, which makes for far fewer stacks. */
	bool addresses;
	bool no_inlining; /* later symbols add no frames, and only the names that are missing */
};

/* clang-format off */
/* Four of a command's flags. */
#define FLAGS_STYLE \
	{ .name = "style", .value = "STYLE", .repeats = true, \
	  .help = "how frames are named, as in library,line" }, \
	{ .name = "include", .value = "PATTERN", .repeats = true, \
	  .help = "only stacks with such a frame or thread" }, \
	{ .name = "exclude", .value = "PATTERN", .repeats = true, \
	  .help = "no stacks with such a frame or thread" }, \
	{ .name = "debug-dir", .value = "DIR", .repeats = true, \
	  .help = "look here too for binaries and debug files" }
/* clang-format on */

/* Reads those flags. Returns an exit status. The call must outlive the style. */
int call_style(const struct call *call, struct style *style);

/* Adds the styles of a list such as "short, kind". Returns an exit status. */
int style_parse(const char *text, unsigned *bits);

/* Explains STYLE and PATTERN: a command's more_help. */
void style_help(void);

/* Whether the name fits one of the patterns, in which only * is special and case is ignored. */
bool style_matches(const char *const *patterns, const char *name);

#endif
