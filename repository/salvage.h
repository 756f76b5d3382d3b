/* repository/salvage.h - gets the undrained events out of an arena whose drain has stopped.
 *
 * It serves the crash handler, recovery after a kill, and the dump of a frozen process. The open
 * chunk counts up to its committed length; the rest is drained into one further chunk, the tail,
 * whose keys go on from the commit record. The arena is only read, and nothing in it is trusted.
 *
 * Threads: any, with no drain at work on the arena.
 * Signals: safe without a demangler. Needs about 32 KiB of stack.
 */
#ifndef FR_SALVAGE_H
#define FR_SALVAGE_H

#include "repository/drain/drain.h"
#include "repository/folder.h"

struct fr_salvage {
	const struct fr_arena *arena;
	const struct fr_identity *identity;
	enum fr_drain_mode mode;
	fr_demangler *demangle;
	const struct fr_crash *crash; /* or NULL */
};

/* Writes the tail to the start of fd. Returns 1, 0 if there is nothing to write, -EBADMSG if the
 * commit record is damaged, or another negative errno. */
int fr_salvage_tail(const struct fr_salvage *salvage, int fd);

/* Seals the open chunk and adds the tail to the folder, in `best` if that can be written. It
 * may be repeated, also after being killed. `last` receives the last chunk's number. */
int fr_salvage_into(const struct fr_salvage *salvage, const struct fr_folder *folder,
		    enum fr_place best, uint64_t *last);

#endif
