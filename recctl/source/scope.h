/* recctl/source/scope.h - what a SOURCE names: a file, or some recordings.
 *
 * An existing path wins, then a pid, then a service's name; s3://... counts as a file.
 * A pid means that process's recording. A name means the repository that the service records in,
 * or last did by default.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SCOPE_H
#define RECCTL_SCOPE_H

#include "recctl/source/owner.h"
#include "recorder/protocol.h"
#include "repository/recover.h"

struct scope {
	const char *name;
	bool is_file; /* then nothing below is set */

	char path[PATH_MAX]; /* the repository's */
	int repository;	     /* negative if there is none, as with disk=off */
	struct owner owner;
	char only[FR_ID_LENGTH + 1]; /* the one recording that is meant, or "" */
	char arenas[PATH_MAX];	     /* where a live process has its shadow, or "" */
	struct fr_found *recordings; /* by start time */
	size_t count;
};

typedef void scope_report_fn(void *context, const struct fr_recovered *recovered);

/* Finds the recordings, having salvaged the dead ones. Says what is wrong, and returns an exit
 * status. The name must outlive the scope. `report` may be NULL. */
int scope_open(const char *name, struct scope *scope, scope_report_fn *report, void *context);

/* The same for a command that takes no file. */
int scope_open_repository(const char *name, struct scope *scope, scope_report_fn *report,
			  void *context);

/* What a SOURCE would mean, short of opening it. The pid is 0 if it is none. */
bool scope_names_file(const char *name);
pid_t scope_parse_pid(const char *name);

/* These two say nothing, and leave the listing to scope_refresh(). The first enters the directory
 * as `claimant` unless that is NULL, and returns 0 or a negative errno; the scope serves either
 * way. The second returns whether the process has a home in the repository that it names. */
struct process;
int scope_of_directory(struct scope *scope, const char *path, const struct owner *claimant);
bool scope_of_process(struct scope *scope, const struct process *process, bool only);

/* Whether its directory holds anything of ours. */
bool scope_is_repository(const struct scope *scope);

/* NULL if it is not listed. */
struct fr_found *scope_find(const struct scope *scope, const char *id);

/* Salvages and lists again. */
void scope_refresh(struct scope *scope, scope_report_fn *report, void *context);
void scope_close(struct scope *scope);

/* The rest is for use between owner_become() and owner_leave(). */

struct fr_folder scope_folder(const struct scope *scope, const struct fr_found *recording);

/* As fr_control_ask(); the text lasts until the next call. */
int scope_ask(const struct scope *scope, const struct fr_found *recording, enum fr_verb verb,
	      const char *argument, int64_t patience, const char **text);

#endif
