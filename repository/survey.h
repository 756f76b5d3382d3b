/* repository/survey.h - finds the recordings in a repository, and the shadows beside arenas.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef FR_SURVEY_H
#define FR_SURVEY_H

#include "repository/folder.h"

struct fr_found {
	struct fr_identity identity; /* just the id, unless `known` */
	enum fr_state state;
	bool known;
	bool alive;
	bool foreign;	     /* written by a later version: to be left alone */
	enum fr_place place; /* of the directory that was found */
	struct fr_name path; /* of a home, below the repository */
};

/* As it will be once it has been recovered, as far as that can be known. */
static inline enum fr_state fr_found_state(const struct fr_found *found)
{
	if (found->state == FR_LIVE && !found->alive)
		return FR_UNCLEAN;
	return found->state == FR_STOPPING ? FR_STOPPED : found->state;
}

/* `dir` is open during the call, and `parent` is the directory that a home is in. */
typedef void fr_found_fn(void *context, const struct fr_found *found, int parent, int dir);

/* Reads what a recording's directory says of itself. */
void fr_survey_one(int dir, const char *id, enum fr_place place, struct fr_found *found);

void fr_survey_homes(int repository, fr_found_fn *visit, void *context);

/* Only those of children that dropped privileges. */
void fr_survey_workers(int workers, fr_found_fn *visit, void *context);

/* Those that the caller may enter. */
void fr_survey_shadows(const char *arenas, fr_found_fn *visit, void *context);

/* Whether the recording names this repository, by its path or else by what that leads to. */
bool fr_found_belongs_to(const struct fr_found *found, int repository, const char *path);

/* Opens REPOSITORY/ID or REPOSITORY/workers/ID. */
int fr_home_open(int repository, const char *id);

#endif
