/* recctl/views/sites.h - sums samples by call site, and keeps enough of the callers to name them.
 *
 * A stack's call site is its innermost frame in the program's own code (runtime.h). Sites and
 * their callers form trees, whose size depends on the code and not on the number of samples.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SITES_H
#define RECCTL_SITES_H

#include "recctl/names.h"
#include "recctl/profile/frame.h"

/* Set `depth`, the number of frames that make a site, and leave the rest zero. */
struct sites {
	size_t depth;
	struct names keys;
	struct fr_bytes nodes;
	struct fr_bytes layers; /* by frame number */
	struct fr_bytes text;
};

/* Where a stack belongs. Sites are small numbers with gaps, for element_at(). */
struct spot {
	size_t site;
	size_t path;		       /* the site with its callers */
	const struct stack_frame *via; /* what the site called, or NULL */
};

/* Equal stacks with different tags are at different sites. */
struct spot sites_find(struct sites *sites, const struct stack *stack, uint64_t tag);
void sites_add(struct sites *sites, struct spot spot, double weight);

struct site_texts {
	const char *name;
	const char *via;     /* the one with most of the weight, if one has that; or NULL */
	const char *callers; /* "a < b < {c 60%, d 30%, ...}", or NULL */
};

/* The texts last until the next call. */
struct site_texts sites_describe(struct sites *sites, size_t site);

/* clang-format off */
/* The last columns of a sheet. */
#define SITE_HEADINGS(via_spare) \
	{ "site", "SITE", AS_TEXT, 0 }, { "via", "VIA", AS_TEXT, (via_spare) }, \
	{ "callers", "CALLERS", AS_TEXT, 0 }
#define SITE_CELLS(texts) \
	{ .text = (texts).name }, { .text = (texts).via }, { .text = (texts).callers }
/* clang-format on */

void sites_free(struct sites *sites);

#endif
