/* repository/survey.c - see survey.h. */
#include "repository/survey.h"

#include "storage/clock.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A directory without an identity may be one that is just being made, or made again. */
#define UNCLAIMED_GRACE (10 * FR_SECOND)

void fr_survey_one(int dir, const char *id, enum fr_place place, struct fr_found *found)
{
	int state = fr_identity_read(dir, &found->identity, &found->alive);
	struct stat status;

	found->place = place;
	found->known = state >= 0 && !strcmp(found->identity.id, id);
	found->foreign = state == -EPROTONOSUPPORT;
	found->state = found->known ? (enum fr_state)state : FR_LIVE;
	snprintf(found->path.text, sizeof(found->path.text), "%s", id);
	if (found->known)
		return;
	memset(&found->identity, 0, sizeof(found->identity));
	snprintf(found->identity.id, sizeof(found->identity.id), "%s", id);
	if (state == -ENOENT)
		found->alive =
			fstat(dir, &status) != 0 ||
			fr_clock_read(CLOCK_REALTIME) - fr_modified_ns(&status) < UNCLAIMED_GRACE;
	else if (state < 0 && state != -EBADMSG && state != -ELOOP)
		found->alive = true; /* Not knowing is no reason to touch it. */
}

static void survey_dir(int parent, const char *prefix, fr_found_fn *visit, void *context)
{
	struct fr_listing listing;
	struct fr_found found;
	const char *name;

	for (fr_listing_open(&listing, parent); (name = fr_listing_next(&listing));) {
		int dir = fr_is_id(name) ? fr_open_dir_at(parent, name) : -1;

		if (dir < 0)
			continue;
		fr_survey_one(dir, name, FR_HOME, &found);
		snprintf(found.path.text, sizeof(found.path.text), "%s%.*s", prefix, FR_ID_LENGTH,
			 name);
		visit(context, &found, parent, dir);
		close(dir);
	}
}

void fr_survey_workers(int workers, fr_found_fn *visit, void *context)
{
	survey_dir(workers, FR_WORKERS_DIR "/", visit, context);
}

void fr_survey_homes(int repository, fr_found_fn *visit, void *context)
{
	int workers = fr_open_dir_at(repository, FR_WORKERS_DIR);

	survey_dir(repository, "", visit, context);
	fr_survey_workers(workers, visit, context);
	fr_close(workers);
}

void fr_survey_shadows(const char *arenas, fr_found_fn *visit, void *context)
{
	const size_t prefix = strlen(FR_SHADOW_PREFIX);
	int top = open(arenas, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct fr_listing listing;
	struct fr_found found;
	const char *name;

	for (fr_listing_open(&listing, top); (name = fr_listing_next(&listing));) {
		int dir;

		if (strncmp(name, FR_SHADOW_PREFIX, prefix) != 0 || !fr_is_id(name + prefix))
			continue;
		dir = fr_shadow_open(arenas, name + prefix, 0);
		if (dir < 0)
			continue;
		fr_survey_one(dir, name + prefix, FR_SHADOW, &found);
		/* As we reach it, which in another container is not as its process did. */
		snprintf(found.identity.arenas, sizeof(found.identity.arenas), "%s", arenas);
		visit(context, &found, top, dir);
		close(dir);
	}
	fr_close(top);
}

bool fr_found_belongs_to(const struct fr_found *found, int repository, const char *path)
{
	struct stat theirs, ours;

	return found->known &&
	       (!strcmp(found->identity.repository, path) ||
		(repository >= 0 && stat(found->identity.repository, &theirs) == 0 &&
		 fstat(repository, &ours) == 0 && theirs.st_dev == ours.st_dev &&
		 theirs.st_ino == ours.st_ino));
}

int fr_home_open(int repository, const char *id)
{
	int home = fr_open_dir_at(repository, id), workers;

	if (home != -ENOENT)
		return home;
	workers = fr_open_dir_at(repository, FR_WORKERS_DIR);
	home = fr_open_dir_at(workers, id);
	fr_close(workers);
	return home;
}
