/* recctl/profile/style.h - how frames are named, and which stacks and threads count.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_STYLE_H
#define RECCTL_STYLE_H

#include <stdbool.h>
#include <stddef.h>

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
	const char *const *threads; /* each a list of names and ids, split by commas */
	/* Set by a command that needs each frame's address, file and line. Otherwise frames that
	 * read alike are one frame, which makes for far fewer stacks. */
	bool addresses;
	bool no_inlining; /* later symbols add no frames, and only the names that are missing */
};

extern const struct style_about {
	const char *name;
	enum style_bit bit;
	const char *help;
} style_about[8];

/* Adds the styles of a list such as "short, kind". Returns an exit status. */
int style_parse(const char *text, unsigned *bits);

/* Whether the name fits one of the patterns, in which only * is special and case is ignored. */
bool style_matches(const char *const *patterns, const char *name);

/* Gives the patterns of style->threads one by one, without their spaces, and then NULL. */
struct thread_patterns {
	const char *const *lists;
	size_t at;
	char pattern[256];
};

const char *style_next_thread(struct thread_patterns *patterns);

static inline bool has_any(const char *const *list)
{
	return list && *list;
}

/* Whether --include, --exclude or --threads may rule something out. */
static inline bool style_filters(const struct style *style)
{
	return has_any(style->include) || has_any(style->exclude) || has_any(style->threads);
}

#endif
