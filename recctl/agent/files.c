/* recctl/agent/files.c - see files.h. */
#include "recctl/agent/files.h"

#include "recctl/agent/journal.h"
#include "recctl/agent/spelling.h"
#include "recctl/output/target.h"
#include "repository/io.h"
#include "storage/clock.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#define DIGITS "+([0-9])"
#define OUR_NAMES "@(cpu|wall|heap)_*_" DIGITS "_" DIGITS "T" DIGITS "." DIGITS "Z.pb.gz"
/* Leaves room in a name for the longest service, and all the rest. */
#define STEM_MAX 64

static int make_directory(const struct files *files)
{
	int dir = fr_make_path(files->directory);

	fr_close(dir);
	if (dir >= 0 && access(files->directory, W_OK))
		dir = -errno;
	if (dir < 0)
		return report(STATUS_FAILED, "cannot write profiles in %s: %s", files->directory,
			      strerror(-dir));
	return STATUS_OK;
}

int files_open(struct files *files, const struct plan *plan)
{
	const char *prefix = plan->profiles, *slash = strrchr(prefix, '/');
	const char *stem = slash ? slash + 1 : prefix;
	struct stat status;
	bool is_directory = !*stem || (!stat(prefix, &status) && S_ISDIR(status.st_mode));
	int length = is_directory ? (int)strlen(prefix) : (int)(stem - prefix);

	*files = (struct files){ .plan = plan };
	files->directory = new_text("%.*s%s", length, prefix,
				    !length		    ? "./"
				    : is_directory && *stem ? "/"
							    : "");
	files->stem = new_text("%s%s", is_directory ? "" : stem,
			       is_directory || strchr("_-.", stem[strlen(stem) - 1]) ? "" : "_");
	if (strlen(files->stem) > STEM_MAX)
		return report(STATUS_USAGE, "--profiles: the last part may have %d bytes at most",
			      STEM_MAX - 1);
	return make_directory(files);
}

void files_close(struct files *files)
{
	free(files->directory);
	free(files->stem);
}

int files_write(const struct files *files, enum profile_kind kind,
		const struct fr_identity *identity, int64_t time_ns, const struct fr_bytes *profile)
{
	time_t seconds = (time_t)(time_ns / FR_SECOND);
	struct fr_bytes path = { 0 };
	struct target target = { 0 };
	char when[32];
	int status = make_directory(files);

	strftime(when, sizeof(when), "%Y%m%dT%H%M%S", gmtime(&seconds));
	put_format(&path, "%s%s%s_", files->directory, files->stem, profile_about[kind].name);
	put_plain_name(&path, identity->service);
	put_format(&path, "_%d_%s.%06dZ.pb.gz", identity->pid, when,
		   (int)(time_ns % FR_SECOND / 1000));
	put_char(&path, '\0');
	status = status ? status : target_open(&target, (const char *)path.data);
	status = status ? status : target_write(&target, profile->data, profile->size);
	status = status ? status : target_commit(&target);
	if (!status)
		tell("Wrote %s", path.data);
	target_close(&target);
	fr_bytes_free(&path);
	return status;
}

struct kept {
	int64_t time_ns;
	uint64_t size;
	char *name;
};

static int newest_first(const void *left, const void *right)
{
	const struct kept *a = left, *b = right;

	return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns);
}

static void list_ours(const struct files *files, int dir, struct fr_bytes *list)
{
	size_t stem = strlen(files->stem);
	struct fr_listing listing;
	struct stat status;
	const char *name;

	for (fr_listing_open(&listing, dir); (name = fr_listing_next(&listing));)
		if (!strncmp(name, files->stem, stem) &&
		    !fnmatch(OUR_NAMES, name + stem, FNM_EXTMATCH) &&
		    !fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status.st_mode))
			put_bytes(list,
				  &(struct kept){ fr_modified_ns(&status), (uint64_t)status.st_size,
						  must(strdup(name)) },
				  sizeof(struct kept));
}

void files_prune(const struct files *files)
{
	int dir = open(files->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int64_t oldest = fr_clock_read(CLOCK_REALTIME) - files->plan->max_age;
	struct fr_bytes list = { 0 };
	uint64_t total = 0;
	struct kept *all;
	size_t count;

	list_ours(files, dir, &list);
	all = (struct kept *)list.data;
	count = list.size / sizeof(*all);
	if (count)
		qsort(all, count, sizeof(*all), newest_first);
	for (size_t i = 0; i < count; i++) {
		total += all[i].size;
		if (i && (total > files->plan->max_size || all[i].time_ns < oldest))
			unlinkat(dir, all[i].name, 0);
		free(all[i].name);
	}
	fr_bytes_free(&list);
	fr_close(dir);
}
