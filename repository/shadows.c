/* repository/shadows.c - see shadows.h. */
#include "repository/shadows.h"

#include "repository/survey.h"

#include <string.h>
#include <unistd.h>

struct census {
	const struct fr_shadows_run *run;
	uint64_t bytes, live;
	char oldest[FR_ID_LENGTH + 1]; /* of the dead; "" if there is none */
};

static void visit(void *context, const struct fr_found *found, int parent, int dir)
{
	struct census *census = context;
	const char *id = found->identity.id, *name;
	struct fr_listing listing;
	struct stat status;
	uint64_t number;

	(void)parent;
	if (!fr_found_belongs_to(found, -1, census->run->site->identity.repository))
		return;
	census->live += found->alive;
	/* A live recording's arena has a budget of its own. */
	for (fr_listing_open(&listing, dir); (name = fr_listing_next(&listing));)
		if ((!found->alive || fr_chunk_parse_name(name, &number) >= 0) &&
		    fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
			census->bytes += fr_bytes_in(name, &status);
	if (!found->alive && (!*census->oldest || strcmp(id, census->oldest) < 0))
		memcpy(census->oldest, id, sizeof(census->oldest));
}

/* Returns whether the whole shadow is gone. */
static bool trim_oldest(struct census *census)
{
	const struct fr_shadows_run *run = census->run;
	const char *arenas = run->site->identity.arenas;
	struct fr_folder folder = { { fr_shadow_open(arenas, census->oldest, 0), -1 } };
	struct fr_bytes numbers = { 0 };
	bool gone = false;
	struct stat status;

	fr_chunk_numbers(&folder, FR_SEALED, &numbers);
	for (size_t i = 0; i < numbers.size / sizeof(uint64_t) && census->bytes > run->budget;
	     i++) {
		uint64_t number = ((uint64_t *)numbers.data)[i], freed;

		run->dropping(run->context, &folder, number);
		freed = fr_chunk_remove(&folder, number);
		census->bytes -= FR_MIN(freed, census->bytes);
	}
	if (census->bytes > run->budget && !numbers.failed) {
		fr_shadow_remove(arenas, census->oldest, folder.dirs[FR_SHADOW]);
		gone = fstat(folder.dirs[FR_SHADOW], &status) == 0 && !status.st_nlink;
	}
	fr_bytes_free(&numbers);
	fr_folder_close(&folder);
	return gone;
}

uint64_t fr_shadows_trim(const struct fr_shadows_run *run)
{
	struct census census;

	do {
		census = (struct census){ .run = run };
		fr_survey_shadows(run->site->identity.arenas, visit, &census);
	} while (census.bytes > run->budget && *census.oldest && trim_oldest(&census));
	return FR_MAX(census.live, 1);
}
