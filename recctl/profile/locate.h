/* recctl/profile/locate.h - finds the ELF files of a build on this machine.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_LOCATE_H
#define RECCTL_LOCATE_H

#include "recctl/names.h"

#include <libelf.h>

/* Set `dirs` (as for debug_open()) and leave the rest zero. */
struct locator {
	const char *const *dirs;
	bool surveyed;
	bool hinted;
	struct names paths;  /* of the ELF files below `dirs` */
	struct fr_bytes ids; /* by path, its number in `known_ids` */
	struct names known_ids;
};

/* Returns whether it has all that it needs. The file is its to end. */
typedef bool locate_fn(void *context, Elf *elf);

/* Offers each file that has this build id, until one satisfies. `path` is where the module was
 * loaded from. If no file has the id but one has the name, says that it is refused. */
void locate(struct locator *locator, const char *build_id, const char *path, locate_fn *offer,
	    void *context);
void locator_free(struct locator *locator);

/* Longer ids are cut, as they are in a recording. */
#define BUILD_ID_MAX 32
void spell_build_id(const void *bytes, size_t size, char hex[2 * BUILD_ID_MAX + 1]);
/* "" if it has none. */
void build_id_of(Elf *elf, char hex[2 * BUILD_ID_MAX + 1]);

#endif
