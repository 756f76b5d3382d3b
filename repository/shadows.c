/* repository/shadows.c - see shadows.h. */
#include "repository/shadows.h"

#include "repository/recover.h"
#include "repository/survey.h"

#include <string.h>
#include <unistd.h>

struct census {
	const struct fr_shadows_run *run;
	uint64_t bytes, live;
	struct fr_identity oldest; /* of the dead; its id is "" if there is none */
};

static void visit(void *context, const struct fr_found *found, int parent, int dir)
{
	struct census *census = context;
	const char *id = found->identity.id, *name;
	struct fr_listing listing;
	struct stat status;
	uint64_t number;

	(void)parent;
	if (found->foreign ||
	    !fr_found_belongs_to(found, -1, census->run->site->identity.repository))
		return;
	census->live += found->alive;
	/* A live recording's arena has a budget of its own. */
	for (fr_listing_open(&listing, dir); (name = fr_listing_next(&listing));)
		if ((!found->alive || fr_chunk_parse_name(name, &number) >= 0) &&
		    fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
			census->bytes += fr_bytes_in(name, &status);
	if (!found->alive && (!*census->oldest.id || strcmp(id, census->oldest.id) < 0))
		census->oldest = found->identity;
}

/* Only what is in a chunk can be counted. Returns whether that has freed the arena. */
static bool empty_arena(const struct census *census, const struct fr_folder *folder)
{
	struct fr_recovered result = { .identity = &census->oldest };

	return !fr_recover_arena(folder, FR_SHADOW, &result) && result.had_arena &&
	       unlinkat(folder->dirs[FR_SHADOW], FR_ARENA_FILE, 0) == 0;
}

/* Returns whether the whole shadow is gone. */
static bool drop_chunks(struct census *census, const struct fr_folder *folder)
{
	const struct fr_shadows_run *run = census->run;
	struct fr_bytes numbers = { 0 };
	bool gone = false;
	struct stat status;

	fr_chunk_numbers(folder, FR_OPEN, &numbers);
	for (size_t i = 0; i < numbers.size / sizeof(uint64_t) && census->bytes > run->budget;
	     i++) {
		uint64_t number = ((uint64_t *)numbers.data)[i], freed;

		run->dropping(run->context, folder, number);
		freed = fr_chunk_remove(folder, number);
		census->bytes -= FR_MIN(freed, census->bytes);
	}
	if (census->bytes > run->budget && !numbers.failed) {
		fr_shadow_remove(run->site->identity.arenas, census->oldest.id,
				 folder->dirs[FR_SHADOW]);
		gone = fstat(folder->dirs[FR_SHADOW], &status) == 0 && !status.st_nlink;
	}
	fr_bytes_free(&numbers);
	return gone;
}

/* Returns whether the census is to be taken again. */
static bool trim_oldest(struct census *census)
{
	struct fr_folder folder = {
		{ fr_shadow_open(census->run->site->identity.arenas, census->oldest.id, 0), -1 }
	};
	/* Not beside a reader, nor beside another process that would count the same again. */
	bool again = fr_bar_readers(folder.dirs[FR_SHADOW]) &&
		     (empty_arena(census, &folder) || drop_chunks(census, &folder));

	fr_admit_readers(folder.dirs[FR_SHADOW]);
	fr_folder_close(&folder);
	return again;
}

uint64_t fr_shadows_trim(const struct fr_shadows_run *run)
{
	struct census census;

	do {
		census = (struct census){ .run = run };
		fr_survey_shadows(run->site->identity.arenas, visit, &census);
	} while (census.bytes > run->budget && *census.oldest.id && trim_oldest(&census));
	return FR_MAX(census.live, 1);
}
