/* repository/retention.c - see retention.h. */
#include "repository/retention.h"

#include "repository/dump.h"
#include "repository/index/index.h"
#include "repository/survey.h"
#include "storage/sort.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define SCAN_SHARE 50
#define ABANDONED_AFTER (600 * FR_SECOND)
/* Keeps a moment on CLOCK_BOOTTIME positive even if it was before the boot. */
#define BIAS (UINT64_C(1) << 63)
#define OWN 0

struct item {
	uint64_t moment;
	uint64_t bytes;
	uint64_t number; /* 0 for a dump */
	uint64_t owner;	 /* among the recordings */
};

/* A recording, or a dump, which is its own only item. */
struct owner {
	struct fr_name name;
	int64_t boot_offset; /* what turns its files' times into CLOCK_BOOTTIME */
	uint64_t items;
	bool ended;
};

struct scan {
	struct fr_retention *retention;
	const struct fr_retention_run *run;
	int64_t wall_offset; /* for files from before this boot */
};

static struct owner *owners(const struct fr_retention *retention)
{
	return (struct owner *)retention->recordings.data;
}

static size_t owner_count(const struct fr_retention *retention)
{
	return retention->recordings.size / sizeof(struct owner);
}

static void add_item(struct fr_retention *retention, uint64_t owner, uint64_t number,
		     uint64_t bytes, uint64_t moment)
{
	struct item item = { moment + BIAS, bytes, number, owner };

	retention->bytes += bytes;
	if (owner < owner_count(retention) &&
	    fr_bytes_append(&retention->items, &item, sizeof(item)))
		owners(retention)[owner].items++;
}

void fr_retention_add(struct fr_retention *retention, uint64_t number, uint64_t bytes)
{
	add_item(retention, OWN, number, bytes, (uint64_t)fr_clock_read(CLOCK_BOOTTIME));
}

static uint64_t moment_of(const struct stat *status, int64_t boot_offset)
{
	return (uint64_t)fr_modified_ns(status) + (uint64_t)boot_offset;
}

static void scan_chunks(struct scan *scan, int dir, const struct fr_identity *identity,
			const struct fr_name *name, bool ended)
{
	struct fr_retention *retention = scan->retention;
	struct owner owner = { *name, scan->wall_offset, 0, ended };
	uint64_t index = owner_count(retention), number;
	struct fr_listing listing;
	struct stat status;
	const char *file;

	if (*identity->boot_id && !strcmp(identity->boot_id, scan->run->site->identity.boot_id))
		owner.boot_offset =
			(int64_t)((uint64_t)identity->start_boot_ns - (uint64_t)identity->start_ns);
	fr_bytes_append(&retention->recordings, &owner, sizeof(owner));
	for (fr_listing_open(&listing, dir); (file = fr_listing_next(&listing));) {
		int stage = fr_chunk_parse_name(file, &number);

		if (fstatat(dir, file, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
		    (index == OWN && stage >= 0 && number > scan->run->stored))
			continue;
		if ((stage == FR_SEALED || stage == FR_STORED) && number)
			add_item(retention, index, number, (uint64_t)status.st_size,
				 moment_of(&status, owner.boot_offset));
		else if (strcmp(file, FR_ARENA_FILE) != 0)
			retention->bytes += (uint64_t)status.st_size;
	}
}

static void visit_home(void *context, const struct fr_found *found, int parent, int dir)
{
	struct scan *scan = context;
	bool ended = found->state >= FR_STOPPED;
	size_t index = owner_count(scan->retention);

	if (found->foreign || !strcmp(found->identity.id, scan->run->site->identity.id))
		return;
	scan_chunks(scan, dir, &found->identity, &found->path, ended);
	if (ended && index < owner_count(scan->retention) &&
	    !owners(scan->retention)[index].items && !scan->retention->items.failed) {
		fr_empty_dir(dir);
		if (unlinkat(parent, found->identity.id, AT_REMOVEDIR) == 0)
			scan->run->removed(scan->run->context, found->identity.id, 0);
	}
}

static int64_t offset_for(const struct scan *scan, const char *id)
{
	for (size_t i = 0; i < owner_count(scan->retention); i++)
		if (strstr(owners(scan->retention)[i].name.text, id))
			return owners(scan->retention)[i].boot_offset;
	return scan->wall_offset;
}

/* Names hold the recording's start, so their order is that of the crashes. */
static void find_kept_crashes(int dumps, struct fr_name kept[2])
{
	char id[FR_ID_LENGTH + 1];
	struct fr_listing listing;
	const char *name;

	for (fr_listing_open(&listing, dumps); (name = fr_listing_next(&listing));) {
		if (!fr_dump_parse_name(name, id) || strncmp(name, "crash-", 6) != 0)
			continue;
		if (!*kept[0].text || strcmp(name, kept[0].text) < 0)
			memcpy(kept[0].text, name, strlen(name) + 1);
		if (strcmp(name, kept[1].text) > 0)
			memcpy(kept[1].text, name, strlen(name) + 1);
	}
}

static void scan_dumps(struct scan *scan, int dumps)
{
	struct fr_retention *retention = scan->retention;
	struct fr_name kept[2] = { 0 };
	char id[FR_ID_LENGTH + 1];
	struct fr_listing listing;
	uint64_t kept_bytes = 0;
	struct stat status;
	const char *name;

	find_kept_crashes(dumps, kept);
	for (fr_listing_open(&listing, dumps); (name = fr_listing_next(&listing));) {
		struct owner owner = { 0 };

		if (fstatat(dumps, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
			continue;
		if (*name == '.' && strstr(name, ".jfr.tmp") &&
		    fr_clock_read(CLOCK_REALTIME) - fr_modified_ns(&status) > ABANDONED_AFTER)
			unlinkat(dumps, name, 0);
		if (!fr_dump_parse_name(name, id))
			continue; /* Not ours, so neither counted nor removed. */
		if (!strcmp(name, kept[0].text) || !strcmp(name, kept[1].text)) {
			kept_bytes += (uint64_t)status.st_size;
			continue;
		}
		memcpy(owner.name.text, name, strlen(name) + 1);
		owner.boot_offset = offset_for(scan, id);
		if (fr_bytes_append(&retention->recordings, &owner, sizeof(owner)))
			add_item(retention, owner_count(retention) - 1, 0, (uint64_t)status.st_size,
				 moment_of(&status, owner.boot_offset));
	}
	/* Two large dumps must not leave the chunks without any room. */
	retention->bytes += FR_MIN(kept_bytes, scan->run->max_size / 2);
}

static void scan_all(struct fr_retention *retention, const struct fr_retention_run *run,
		     int repository, int home)
{
	struct scan scan = { retention, run,
			     fr_clock_read(CLOCK_BOOTTIME) - fr_clock_read(CLOCK_REALTIME) };
	struct fr_name name = fr_site_home_name(run->site);
	int64_t began = fr_clock_read(CLOCK_THREAD_CPUTIME_ID);
	int dumps = fr_open_dir_at(repository, FR_DUMPS_DIR);
	struct stat status;

	fr_retention_free(retention);
	scan_chunks(&scan, home, &run->site->identity, &name, false);
	fr_survey_homes(repository, visit_home, &scan);
	scan_dumps(&scan, dumps);
	fr_close(dumps);
	if (repository >= 0 &&
	    fstatat(repository, FR_INDEX_FILE, &status, AT_SYMLINK_NOFOLLOW) == 0)
		retention->bytes += FR_MIN((uint64_t)status.st_size, run->max_size / 4);
	fr_sort_by_first_word(retention->items.data, retention->items.size / sizeof(struct item),
			      sizeof(struct item) / 8);
	retention->next_scan =
		fr_now() + SCAN_SHARE * (fr_clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
}

static const char *id_of(const struct owner *owner)
{
	const char *slash = strrchr(owner->name.text, '/');

	return slash ? slash + 1 : owner->name.text;
}

/* Returns false if the chunk is pinned. One that cannot be removed is given up on. */
static bool remove_chunk(const struct fr_retention_run *run, int dir, const struct item *item,
			 struct owner *owner, bool by_force)
{
	if (dir < 0)
		return true;
	if (!fr_bar_readers(dir) && !by_force)
		return false;
	fr_chunk_remove(&(struct fr_folder){ { -1, dir } }, item->number);
	fr_admit_readers(dir);
	run->removed(run->context, id_of(owner), item->number);
	return true;
}

static bool remove_item(struct fr_retention *retention, const struct fr_retention_run *run,
			const struct item *item, int repository, int home)
{
	struct owner *owner = &owners(retention)[item->owner];
	bool by_force = retention->bytes / 2 > run->max_size, gone = true;
	int dir = item->owner == OWN ? home
		  : item->number     ? fr_home_open(repository, id_of(owner))
				     : fr_open_dir_at(repository, FR_DUMPS_DIR);

	if (item->number)
		gone = remove_chunk(run, dir, item, owner, by_force);
	else if (dir >= 0 && unlinkat(dir, owner->name.text, 0) == 0)
		run->removed(run->context, "", 0);
	if (dir != home)
		fr_close(dir);
	if (gone) {
		retention->bytes -= FR_MIN(item->bytes, retention->bytes);
		/* The next scan removes the empty recording. */
		if (--owner->items == 0 && owner->ended)
			fr_retention_forget(retention);
	}
	return gone;
}

static void remove_oldest(struct fr_retention *retention, const struct fr_retention_run *run,
			  int repository, int home)
{
	struct item *items = (struct item *)retention->items.data;
	uint64_t oldest = (uint64_t)(fr_clock_read(CLOCK_BOOTTIME) - run->max_age) + BIAS;

	/* What follows a pinned chunk waits with it, so that age stays the only order. */
	while (retention->first < retention->items.size / sizeof(*items) &&
	       (retention->bytes + run->backlog > run->max_size ||
		items[retention->first].moment < oldest) &&
	       remove_item(retention, run, &items[retention->first], repository, home))
		retention->first++;
}

void fr_retention_apply(struct fr_retention *retention, const struct fr_retention_run *run)
{
	/* Without access to the repository, a process still keeps its own home within bounds. */
	int repository = fr_site_open(run->site, FR_DIR_REPOSITORY);
	int home = fr_site_open(run->site, FR_DIR_HOME);

	for (int round = 0; round < 2 && (!round || !retention->next_scan); round++) {
		if (fr_now() >= retention->next_scan)
			scan_all(retention, run, repository, home);
		remove_oldest(retention, run, repository, home);
	}
	fr_close(home);
	fr_close(repository);
}

void fr_retention_forget(struct fr_retention *retention)
{
	retention->next_scan = 0;
}

void fr_retention_free(struct fr_retention *retention)
{
	fr_bytes_free(&retention->items);
	fr_bytes_free(&retention->recordings);
	*retention = (struct fr_retention){ 0 };
}
