/* recctl/agent/files.h - profiles as files under a prefix, and their retention.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_FILES_H
#define RECCTL_FILES_H

#include "recctl/agent/plan.h"
#include "repository/identity.h"
#include "storage/memory.h"

struct files {
	const struct plan *plan;
	char *directory; /* with its slash */
	char *stem;	 /* what each name begins with */
};

/* These say what is wrong, and return an exit status. The first makes the directory. */
int files_open(struct files *files, const struct plan *plan);
int files_write(const struct files *files, enum profile_kind kind,
		const struct fr_identity *identity, int64_t time_ns,
		const struct fr_bytes *profile);

/* Removes the oldest of those that are named as ours, but never the newest. */
void files_prune(const struct files *files);
void files_close(struct files *files);

#endif
