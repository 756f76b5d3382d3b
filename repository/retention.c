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
#define GONE UINT64_MAX
/* Open chunks together take up to this part of the size. */
#define CHUNKS_IN_A_SHARE 8
#define CHUNK_SIZE_MIN (4 * FR_KIB)

struct item {
	uint64_t moment;
	uint64_t bytes;
	uint64_t number; /* 0 for a dump */
	uint64_t owner;	 /* among the owners; GONE once it is removed */
};

/* A recording, or a dump, which is its own only item. */
struct owner {
	struct fr_name name;
	int64_t boot_offset; /* what turns its files' times into CLOCK_BOOTTIME */
	uint64_t items, bytes;
	bool ended;
	bool beside;  /* a recording that ran at the same time as ours */
	bool favored; /* a dump among the newest */
};

struct scan {
	struct fr_retention *retention;
	const struct fr_retention_run *run;
	int64_t wall_offset; /* for files from before this boot */
};

/* Each is negative if it is out of this process's reach. */
struct dirs {
	int repository, workers, dumps, home;
};

static struct owner *owners(const struct fr_retention *retention)
{
	return (struct owner *)retention->owners.data;
}

static size_t owner_count(const struct fr_retention *retention)
{
	return retention->owners.size / sizeof(struct owner);
}

static void add_item(struct fr_retention *retention, uint64_t owner, uint64_t number,
		     uint64_t bytes, uint64_t moment)
{
	struct item item = { moment + BIAS, bytes, number, owner };

	retention->bytes += bytes;
	if (owner < owner_count(retention) &&
	    fr_bytes_append(&retention->items, &item, sizeof(item))) {
		owners(retention)[owner].items++;
		owners(retention)[owner].bytes += bytes;
	}
}

void fr_retention_add(struct fr_retention *retention, uint64_t number, uint64_t bytes)
{
	add_item(retention, OWN, number, bytes, (uint64_t)fr_clock_read(CLOCK_BOOTTIME));
	retention->added += bytes;
}

uint64_t fr_retention_chunk_size(uint64_t chunk_size, uint64_t max_size, uint64_t live)
{
	uint64_t even = max_size / FR_MAX(live, 1) / CHUNKS_IN_A_SHARE;

	return FR_MIN(chunk_size, FR_MAX(even, CHUNK_SIZE_MIN));
}

static uint64_t moment_of(const struct stat *status, int64_t boot_offset)
{
	return (uint64_t)fr_modified_ns(status) + (uint64_t)boot_offset;
}

static void scan_chunks(struct scan *scan, int dir, const struct fr_identity *identity,
			struct owner owner, bool alive)
{
	const struct fr_identity *own = &scan->run->site->identity;
	struct fr_retention *retention = scan->retention;
	uint64_t index = owner_count(retention), number;
	struct fr_listing listing;
	bool beside = alive;
	struct stat status;
	const char *file;

	owner.boot_offset = scan->wall_offset;
	if (*identity->boot_id && !strcmp(identity->boot_id, own->boot_id))
		owner.boot_offset =
			(int64_t)((uint64_t)identity->start_boot_ns - (uint64_t)identity->start_ns);
	fr_bytes_append(&retention->owners, &owner, sizeof(owner));
	for (fr_listing_open(&listing, dir); (file = fr_listing_next(&listing));) {
		int stage = fr_chunk_parse_name(file, &number);
		uint64_t moment;

		if (fstatat(dir, file, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
		    (index == OWN && stage >= 0 && number > scan->run->stored))
			continue;
		moment = moment_of(&status, owner.boot_offset);
		/* Another process is about to compress its sealed chunks, and bounds them itself.
		 */
		if (number &&
		    (stage == FR_STORED || (stage == FR_SEALED && (index == OWN || !alive)))) {
			add_item(retention, index, number, (uint64_t)status.st_size, moment);
			beside |= (int64_t)moment > own->start_boot_ns;
		} else if (stage == FR_OPEN && alive) {
			retention->open_bytes += (uint64_t)status.st_size;
		} else {
			retention->bytes += fr_bytes_in(file, &status);
		}
	}
	retention->live += alive;
	retention->beside += beside;
	if (index < owner_count(retention))
		owners(retention)[index].beside = beside;
}

static void visit_home(void *context, const struct fr_found *found, int parent, int dir)
{
	struct scan *scan = context;
	struct owner owner = { found->path, .ended = found->state >= FR_STOPPED };
	size_t index = owner_count(scan->retention);

	if (found->foreign || !strcmp(found->identity.id, scan->run->site->identity.id))
		return;
	scan_chunks(scan, dir, &found->identity, owner, found->alive);
	if (owner.ended && index < owner_count(scan->retention) &&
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
		if (fr_bytes_append(&retention->owners, &owner, sizeof(owner)))
			add_item(retention, owner_count(retention) - 1, 0, (uint64_t)status.st_size,
				 moment_of(&status, owner.boot_offset));
	}
	/* Two large dumps must not leave the chunks without any room. */
	retention->bytes += FR_MIN(kept_bytes, scan->run->max_size / 2);
}

static struct item *items_of(const struct fr_retention *retention)
{
	return (struct item *)retention->items.data;
}

static size_t item_count(const struct fr_retention *retention)
{
	return retention->items.size / sizeof(struct item);
}

/* The newest is favored whatever its size: the process has just been asked for it. */
static void favor_dumps(struct fr_retention *retention, uint64_t room)
{
	uint64_t bytes = 0;

	for (size_t i = item_count(retention); i-- > 0;) {
		const struct item *item = &items_of(retention)[i];

		if (item->number)
			continue;
		owners(retention)[item->owner].favored = !bytes || bytes + item->bytes <= room;
		bytes += item->bytes;
	}
}

static void scan_all(struct fr_retention *retention, const struct fr_retention_run *run,
		     const struct dirs *dirs)
{
	struct scan scan = { retention, run,
			     fr_clock_read(CLOCK_BOOTTIME) - fr_clock_read(CLOCK_REALTIME) };
	struct owner own = { .name = fr_site_home_name(run->site) };
	int64_t began = fr_clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct stat status;

	fr_retention_free(retention);
	scan_chunks(&scan, dirs->home, &run->site->identity, own, true);
	if (dirs->repository >= 0)
		fr_survey_homes(dirs->repository, visit_home, &scan);
	else
		fr_survey_workers(dirs->workers, visit_home, &scan);
	scan_dumps(&scan, dirs->dumps);
	if (dirs->repository >= 0 &&
	    fstatat(dirs->repository, FR_INDEX_FILE, &status, AT_SYMLINK_NOFOLLOW) == 0)
		retention->bytes += FR_MIN((uint64_t)status.st_size, run->max_size / 4);
	fr_sort_by_first_word(items_of(retention), item_count(retention), sizeof(struct item) / 8);
	favor_dumps(retention, run->max_size / 4);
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

static int open_home(const struct dirs *dirs, const struct owner *owner)
{
	return fr_open_dir_at(strchr(owner->name.text, '/') ? dirs->workers : dirs->repository,
			      id_of(owner));
}

static bool remove_item(struct fr_retention *retention, const struct fr_retention_run *run,
			struct item *item, const struct dirs *dirs)
{
	struct owner *owner = &owners(retention)[item->owner];
	bool by_force = retention->bytes / 2 > run->max_size, gone = true;
	int dir = item->owner == OWN ? dirs->home : item->number ? open_home(dirs, owner) : -1;

	if (item->number)
		gone = remove_chunk(run, dir, item, owner, by_force);
	else if (unlinkat(dirs->dumps, owner->name.text, 0) == 0)
		run->removed(run->context, "", 0);
	if (item->owner != OWN)
		fr_close(dir);
	if (gone) {
		retention->bytes -= FR_MIN(item->bytes, retention->bytes);
		owner->bytes -= item->bytes;
		item->owner = GONE;
		/* The next scan removes the empty recording. */
		if (--owner->items == 0 && owner->ended)
			fr_retention_forget(retention);
	}
	return gone;
}

enum spare {
	SPARE_NOTHING,
	SPARE_DUMPS,
	SPARE_SMALL_RECORDINGS, /* too */
};

static bool is_spared(const struct fr_retention *retention, const struct item *item,
		      uint64_t max_size, enum spare spare)
{
	const struct owner *owner = &owners(retention)[item->owner];

	return (spare >= SPARE_DUMPS && owner->favored) ||
	       (spare >= SPARE_SMALL_RECORDINGS && owner->beside &&
		owner->bytes <= max_size / 2 / retention->beside);
}

/* Returns false at a pinned chunk: what follows waits with it, so that no gap opens. */
static bool remove_oldest(struct fr_retention *retention, const struct fr_retention_run *run,
			  const struct dirs *dirs, uint64_t target, enum spare spare)
{
	uint64_t oldest = (uint64_t)(fr_clock_read(CLOCK_BOOTTIME) - run->max_age) + BIAS;

	for (size_t i = retention->first; i < item_count(retention); i++) {
		struct item *item = &items_of(retention)[i];
		bool expired = item->moment < oldest;

		if (!expired && retention->bytes <= target)
			break;
		if (item->owner != GONE &&
		    (expired || !is_spared(retention, item, run->max_size, spare)) &&
		    !remove_item(retention, run, item, dirs))
			return false;
		retention->first += i == retention->first && item->owner == GONE;
	}
	return true;
}

static uint64_t minus(uint64_t a, uint64_t b)
{
	return a - FR_MIN(a, b);
}

static uint64_t chunk_size_of(const struct fr_retention *retention,
			      const struct fr_retention_run *run)
{
	return fr_retention_chunk_size(run->chunk_size, run->max_size, retention->live);
}

/* Every live recording may soon fill a chunk, and a busy one more than that. */
static void make_room(struct fr_retention *retention, const struct fr_retention_run *run,
		      const struct dirs *dirs)
{
	uint64_t ahead = chunk_size_of(retention, run) * (retention->live - run->ending);
	uint64_t taken = FR_MAX(retention->open_bytes, run->busy ? run->max_size / 4 : ahead);
	uint64_t room = minus(run->max_size, run->unstored);

	/* What is favored gives way only to files that exist. */
	if (remove_oldest(retention, run, dirs, minus(room, taken), SPARE_SMALL_RECORDINGS) &&
	    remove_oldest(retention, run, dirs, minus(room, retention->open_bytes), SPARE_DUMPS))
		remove_oldest(retention, run, dirs, minus(room, retention->open_bytes),
			      SPARE_NOTHING);
}

/* Others may be using grants that they got earlier, so no grant is large. */
static uint64_t grant(const struct fr_retention *retention, const struct fr_retention_run *run)
{
	uint64_t used = retention->bytes + retention->open_bytes + run->unstored;
	uint64_t most = run->max_size + (run->busy ? 0 : run->max_size / 32);
	uint64_t room = FR_MIN(minus(most, used), run->max_size / 4);

	return FR_MAX(room / retention->live, chunk_size_of(retention, run) / 4);
}

uint64_t fr_retention_apply(struct fr_retention *retention, const struct fr_retention_run *run)
{
	struct dirs dirs = { fr_site_open(run->site, FR_DIR_REPOSITORY),
			     fr_site_open(run->site, FR_DIR_WORKERS), -1,
			     fr_site_open(run->site, FR_DIR_HOME) };

	dirs.dumps = dirs.repository == -EACCES ? fr_site_open(run->site, FR_DIR_DUMPS)
						: fr_open_dir_at(dirs.repository, FR_DUMPS_DIR);
	if (retention->added * retention->live >= run->max_size / 16)
		fr_retention_forget(retention);
	for (int round = 0; round < 2 && (!round || !retention->next_scan); round++) {
		if (fr_now() >= retention->next_scan)
			scan_all(retention, run, &dirs);
		make_room(retention, run, &dirs);
	}
	fr_close(dirs.repository);
	fr_close(dirs.workers);
	fr_close(dirs.dumps);
	fr_close(dirs.home);
	return grant(retention, run);
}

void fr_retention_forget(struct fr_retention *retention)
{
	retention->next_scan = 0;
}

void fr_retention_free(struct fr_retention *retention)
{
	fr_bytes_free(&retention->items);
	fr_bytes_free(&retention->owners);
	*retention = (struct fr_retention){ 0 };
}
