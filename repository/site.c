/* repository/site.c - see site.h. */
#include "repository/site.h"

#include "storage/sanitizer.h"
#include "storage/seccomp.h"
#include "storage/sparse.h"
#include "storage/text.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Out of the way of hosts that count on low numbers, such as a closed standard input's, and of the
 * round ones that shell scripts pick. */
#define ANCHORS_FROM 231
/* Half of a tmpfs is left to others, or this much of a large one. */
#define LEFT_FREE_MAX (1024 * FR_MIB)
/* What an idle process's arena comes to. */
#define ARENA_AT_FIRST (256 * FR_KIB)

static __attribute__((tls_model("initial-exec"))) _Thread_local enum fr_table table;

void fr_site_init(struct fr_site *site)
{
	for (int dir = 0; dir < FR_DIRS; dir++)
		site->anchors[FR_HOST_TABLE][dir].fd = site->anchors[FR_OWN_TABLE][dir].fd = -1;
	site->arena_place = FR_PLACES;
}

static bool is_anchored_at(const struct fr_anchor *anchor, int fd)
{
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == anchor->device &&
	       status.st_ino == anchor->inode;
}

/* The anchor's descriptor if it is still ours, else -1. */
static int anchor_of(const struct fr_site *site, enum fr_dir dir)
{
	const struct fr_anchor *anchor = &site->anchors[table][dir];

	return is_anchored_at(anchor, anchor->fd) ? anchor->fd : -1;
}

void fr_site_drop_anchor(struct fr_site *site, enum fr_dir dir)
{
	fr_close(anchor_of(site, dir));
	site->anchors[table][dir].fd = -1;
}

bool fr_site_has_anchors(const struct fr_site *site)
{
	return site->anchors[table][FR_DIR_REPOSITORY].fd >= 0 ||
	       site->anchors[table][FR_DIR_WORKERS].fd >= 0;
}

/* Takes the descriptor over. */
static void keep(struct fr_site *site, enum fr_dir dir, int fd)
{
	struct stat status;
	int high;

	if (fd < 0)
		return;
	if ((table == FR_OWN_TABLE || !site->spare_host_table) && fstat(fd, &status) == 0 &&
	    (anchor_of(site, dir) < 0 || !is_anchored_at(&site->anchors[table][dir], fd))) {
		high = fcntl(fd, F_DUPFD_CLOEXEC, ANCHORS_FROM);
		if (high < 0)
			high = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		fr_site_drop_anchor(site, dir);
		site->anchors[table][dir] =
			(struct fr_anchor){ high, status.st_dev, status.st_ino };
	}
	close(fd);
}

static mode_t dir_mode(const struct fr_site *site)
{
	return site->open_modes ? 0777 : 0700;
}

mode_t fr_site_file_mode(const struct fr_site *site)
{
	return site->open_modes ? 0644 : 0600;
}

/* For a thread of the host, which can reach our table as long as it can reach /proc. */
static int open_through_own_table(const struct fr_site *site, enum fr_dir dir)
{
	const struct fr_anchor *anchor = &site->anchors[FR_OWN_TABLE][dir];
	pid_t tid = atomic_load(&site->table_tid);
	char room[64];
	struct fr_text path = fr_text_in(room, sizeof(room));
	int fd;

	if (table == FR_OWN_TABLE || !tid || anchor->fd < 0)
		return -ENOENT;
	fr_text_add(&path, "/proc/self/task/");
	fr_text_add_number(&path, (uint64_t)tid, 10, 1);
	fr_text_add(&path, "/fd/");
	fr_text_add_number(&path, (uint64_t)anchor->fd, 10, 1);
	fd = open(room, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (is_anchored_at(anchor, fd))
		return fd;
	fr_close(fd);
	return -ENOENT;
}

static int open_anchored(const struct fr_site *site, enum fr_dir dir)
{
	int anchor = anchor_of(site, dir);
	int fd = anchor >= 0 ? fr_open_dir_at(anchor, ".") : open_through_own_table(site, dir);
	struct stat status;

	if (fd < 0 || (fstat(fd, &status) == 0 && status.st_nlink))
		return fd;
	close(fd);
	return -ENOENT;
}

static int open_repository(const struct fr_site *site, bool make)
{
	int fd = open_anchored(site, FR_DIR_REPOSITORY);

	if (fd != -ENOENT)
		return fd;
	if (make)
		return fr_make_path(site->identity.repository);
	fd = open(site->identity.repository, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd >= 0 ? fd : -errno;
}

/* A directory is opened to all only while the repository above it is closed to them. */
static int open_below(const struct fr_site *site, int repository, int parent, const char *name,
		      bool make)
{
	struct stat status;
	bool closed = repository >= 0 && fstat(repository, &status) == 0 && !(status.st_mode & 077);

	if (parent < 0)
		return parent;
	if (!make)
		return fr_open_dir_at(parent, name);
	/* In those that they share, users cannot remove each other's files. */
	return fr_make_dir_at(parent, name,
			      !closed || !site->open_modes ? 0700
			      : fr_is_id(name)		   ? 0777
							   : 01777);
}

static int open_shared(const struct fr_site *site, enum fr_dir dir, bool make)
{
	int fd = open_anchored(site, dir), repository;

	if (fd != -ENOENT)
		return fd;
	repository = open_repository(site, make);
	fd = open_below(site, repository, repository,
			dir == FR_DIR_DUMPS ? FR_DUMPS_DIR : FR_WORKERS_DIR, make);
	fr_close(repository);
	return fd;
}

static int open_place(const struct fr_site *site, enum fr_place place, bool make)
{
	const struct fr_identity *identity = &site->identity;
	int fd = open_anchored(site, (enum fr_dir)place), parent;

	if (fd != -ENOENT)
		return fd;
	if (place == FR_SHADOW)
		return fr_shadow_open(identity->arenas, identity->id, make ? dir_mode(site) : 0);
	parent = site->is_worker ? open_shared(site, FR_DIR_WORKERS, false)
				 : open_repository(site, make);
	fd = open_below(site, parent, parent, identity->id, make);
	fr_close(parent);
	return fd;
}

int fr_site_open(const struct fr_site *site, enum fr_dir dir)
{
	if (dir == FR_DIR_REPOSITORY)
		return open_repository(site, false);
	if (dir > FR_DIR_REPOSITORY)
		return open_shared(site, dir, dir == FR_DIR_DUMPS);
	return open_place(site, (enum fr_place)dir, false);
}

struct fr_folder fr_site_folder(const struct fr_site *site)
{
	return (struct fr_folder){ { open_place(site, FR_SHADOW, false),
				     open_place(site, FR_HOME, false) } };
}

struct fr_name fr_site_home_name(const struct fr_site *site)
{
	struct fr_name name;
	struct fr_text text = fr_text_in(name.text, sizeof(name.text));

	fr_text_add(&text, site->is_worker ? FR_WORKERS_DIR "/" : "");
	fr_text_add(&text, site->identity.id);
	return name;
}

/* Returns the directory, with the identity in it. */
static int claim(struct fr_site *site, enum fr_place place)
{
	int dir = open_place(site, place, true), err;
	void *proof;

	if (dir < 0 || (site->proofs[place] && fr_exists_at(dir, fr_state_names[FR_LIVE])))
		return dir;
	err = fr_identity_claim(dir, &site->identity, fr_site_file_mode(site), &proof);
	if (err) {
		close(dir);
		return err;
	}
	fr_identity_release(site->proofs[place]);
	site->proofs[place] = proof;
	return dir;
}

int fr_site_repair(struct fr_site *site, enum fr_place place)
{
	int dir = claim(site, place);

	fr_close(dir);
	return FR_MIN(dir, 0);
}

static void keep_shared(struct fr_site *site)
{
	for (int dir = FR_DIR_DUMPS; dir <= FR_DIR_WORKERS && site->open_modes; dir++)
		keep(site, (enum fr_dir)dir, open_shared(site, (enum fr_dir)dir, true));
}

static int make_repository(struct fr_site *site)
{
	int fd = open_repository(site, false);

	if (fd == -ENOENT)
		site->made_repository |= (fd = open_repository(site, true)) >= 0;
	return fd;
}

void fr_site_anchor(struct fr_site *site)
{
	for (int dir = 0; dir < FR_DIRS; dir++) {
		if (dir < FR_PLACES ? !site->proofs[dir] : site->identity.memory_only)
			continue;
		keep(site, (enum fr_dir)dir,
		     dir > FR_DIR_REPOSITORY ? open_shared(site, (enum fr_dir)dir, false)
					     : fr_site_open(site, (enum fr_dir)dir));
	}
}

static bool is_roots(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == 0;
}

void fr_site_bequeath(const struct fr_site *site, bool wanted)
{
	for (int dir = FR_DIR_DUMPS; dir <= FR_DIR_WORKERS; dir++) {
		int fd = anchor_of(site, (enum fr_dir)dir);

		if (fd >= 0 && geteuid() != 0 && is_roots(fd))
			fcntl(fd, F_SETFD, wanted ? 0 : FD_CLOEXEC);
	}
}

static bool is_named(int fd, const char *name)
{
	char room[32], target[PATH_MAX] = "";
	struct fr_text path = fr_text_in(room, sizeof(room));

	fr_text_add(&path, "/proc/self/fd/");
	fr_text_add_number(&path, (uint64_t)fd, 10, 1);
	return readlink(room, target, sizeof(target) - 1) > 0 && strrchr(target, '/') &&
	       !strcmp(strrchr(target, '/') + 1, name);
}

bool fr_site_adopt(struct fr_site *site)
{
	struct stat status;

	if (geteuid() == 0 || access(site->identity.repository, W_OK) == 0 || errno != EACCES)
		return true;
	for (int fd = ANCHORS_FROM; fd < ANCHORS_FROM + 2 * FR_DIRS; fd++)
		for (int dir = FR_DIR_DUMPS; dir <= FR_DIR_WORKERS; dir++)
			if (is_roots(fd) && fstat(fd, &status) == 0 &&
			    is_named(fd, dir == FR_DIR_DUMPS ? FR_DUMPS_DIR : FR_WORKERS_DIR))
				site->anchors[table][dir] =
					(struct fr_anchor){ fd, status.st_dev, status.st_ino };
	return fr_site_has_anchors(site);
}

int fr_site_make_repository(struct fr_site *site)
{
	int fd = make_repository(site);
	int err = fd < 0 ? fd : faccessat(fd, ".", W_OK, AT_EACCESS) ? -errno : 0;

	site->open_modes = geteuid() == 0;
	keep(site, FR_DIR_REPOSITORY, fd);
	if (!err)
		keep_shared(site);
	return err;
}

void fr_site_unmake_repository(const struct fr_site *site)
{
	static const char *const index_files[] = { FR_INDEX_FILE, FR_INDEX_FILE "-journal", NULL };
	int repository = site->made_repository ? open_repository(site, false) : -1;
	struct fr_listing listing;
	const char *name;
	bool unused = repository >= 0;

	fr_listing_open(&listing, repository);
	while ((name = fr_listing_next(&listing)))
		unused &= !fr_is_id(name);
	for (int i = 0; i < 2 && unused; i++)
		unused = unlinkat(repository, i ? FR_DUMPS_DIR : FR_WORKERS_DIR, AT_REMOVEDIR) ==
				 0 ||
			 errno == ENOENT;
	for (const char *const *file = index_files; *file && unused; file++)
		unlinkat(repository, *file, 0);
	if (unused)
		unlinkat(AT_FDCWD, site->identity.repository, AT_REMOVEDIR);
	fr_close(repository);
}

int fr_site_make_home(struct fr_site *site)
{
	int home;

	site->open_modes = geteuid() == 0;
	keep(site, FR_DIR_REPOSITORY, make_repository(site));
	home = claim(site, FR_HOME);
	if (home == -EACCES && anchor_of(site, FR_DIR_WORKERS) >= 0) {
		site->is_worker = true;
		home = claim(site, FR_HOME);
	}
	site->errors[FR_HOME] = FR_MIN(home, 0);
	if (home < 0) {
		fr_site_remove(site, FR_HOME);
		return home;
	}
	keep(site, FR_DIR_HOME, home);
	keep_shared(site);
	return 0;
}

/* Where the call is not allowed, a reservation that fails is the only limit. */
uint64_t fr_site_shadow_room(const struct fr_site *site)
{
	int dir = fr_seccomp_is_stricter() ? -1 : open_place(site, FR_SHADOW, false);
	uint64_t room = UINT64_MAX, unit, left_free;
	struct statfs system;

	if (dir >= 0 && fstatfs(dir, &system) == 0 && system.f_type == TMPFS_MAGIC &&
	    system.f_blocks) {
		unit = (uint64_t)system.f_bsize;
		left_free = FR_MIN(system.f_blocks / 2, LEFT_FREE_MAX / unit);
		room = (FR_MAX(system.f_bavail, left_free) - left_free) * unit;
	}
	fr_close(dir);
	return room;
}

static int format(struct fr_site *site, void *memory, size_t size)
{
	struct fr_arena arena;
	uint8_t *end;
	int err;

	memset(&site->growth, 0, sizeof(site->growth));
	err = memory ? fr_arena_format(&arena, memory, size, &site->growth) : -ENOMEM;
	if (err) {
		fr_pages_free(memory, size);
		return err;
	}
	/* A child must never write to its parent's arena, but for the region that is meant for it.
	 */
	end = arena.children.start + arena.children.size;
	madvise(memory, (size_t)(arena.children.start - (uint8_t *)memory), MADV_DONTFORK);
	madvise(end, (size_t)((uint8_t *)memory + size - end), MADV_DONTFORK);
	fr_sparse_add(memory, size);
	site->arena = arena;
	return 0;
}

static int map_file(struct fr_site *site, enum fr_place place, size_t size)
{
	int dir = open_place(site, place, false), fd = -EFBIG, err;

	if (fr_may_write(size))
		fd = fr_create_at(dir, FR_ARENA_FILE, 0600);
	err = fd < 0 ? fd : ftruncate(fd, (off_t)size) ? -errno : 0;
	if (!err)
		err = format(site, fr_pages_map(size, fd), size);
	if (err && fd >= 0)
		unlinkat(dir, FR_ARENA_FILE, 0);
	if (!err)
		site->arena_place = place;
	fr_close(fd);
	fr_close(dir);
	return err;
}

int fr_site_make_arena(struct fr_site *site, size_t size)
{
	bool crowded;
	int shadow, err;

	site->open_modes = geteuid() == 0;
	shadow = claim(site, FR_SHADOW);
	keep(site, FR_DIR_SHADOW, shadow);
	crowded = shadow >= 0 && fr_site_shadow_room(site) < ARENA_AT_FIRST;
	err = shadow < 0 ? shadow : crowded ? -ENOSPC : map_file(site, FR_SHADOW, size);
	site->errors[FR_SHADOW] = err;
	if (shadow < 0)
		fr_site_remove(site, FR_SHADOW);
	if (err && !site->identity.memory_only && !site->proofs[FR_HOME] && !site->errors[FR_HOME])
		fr_site_make_home(site);
	if (err && site->proofs[FR_HOME])
		err = map_file(site, FR_HOME, size);
	/* It then stays at its least, which is better than not to outlast a kill. */
	if (err && crowded)
		err = site->errors[FR_SHADOW] = map_file(site, FR_SHADOW, size);
	return err ? format(site, fr_pages_alloc(size), size) : 0;
}

void fr_site_remove(const struct fr_site *site, enum fr_place place)
{
	int dir = open_place(site, place, false), parent;

	if (place == FR_SHADOW) {
		fr_shadow_remove(site->identity.arenas, site->identity.id, dir);
	} else if (dir >= 0) {
		fr_empty_dir(dir);
		parent = fr_site_open(site, site->is_worker ? FR_DIR_WORKERS : FR_DIR_REPOSITORY);
		if (parent >= 0)
			unlinkat(parent, site->identity.id, AT_REMOVEDIR);
		fr_close(parent);
	}
	fr_close(dir);
}

static void blank(uint8_t *start, const uint8_t *end)
{
	(void)mmap(start, (size_t)(end - start), PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
}

void fr_site_blank_arena(const struct fr_site *site)
{
	const struct fr_arena *arena = &site->arena;

	if (!arena->header)
		return;
	blank((uint8_t *)arena->header, arena->children.start);
	blank(arena->children.start + arena->children.size, (uint8_t *)arena->header + arena->size);
}

void fr_site_close(struct fr_site *site, bool arena_in_use)
{
	for (int dir = 0; dir < FR_DIRS; dir++)
		fr_site_drop_anchor(site, (enum fr_dir)dir);
	for (int place = 0; place < FR_PLACES; place++)
		fr_identity_release(site->proofs[place]);
	if (arena_in_use && site->arena.header) {
		fr_pages_replace(site->arena.header, site->arena.size);
	} else {
		fr_sparse_remove(site->arena.header);
		fr_pages_free(site->arena.header, site->arena.size);
	}
}

void fr_site_undo(struct fr_site *site)
{
	for (int place = 0; place < FR_PLACES; place++) {
		if (site->proofs[place])
			fr_site_remove(site, (enum fr_place)place);
		fr_site_drop_anchor(site, (enum fr_dir)place);
		fr_identity_release(site->proofs[place]);
		site->proofs[place] = NULL;
	}
	fr_sparse_remove(site->arena.header);
	fr_pages_free(site->arena.header, site->arena.size);
	site->arena = (struct fr_arena){ 0 };
	site->arena_place = FR_PLACES;
}

void fr_site_inherit(struct fr_site *site, struct fr_site *earlier)
{
	struct fr_identity *identity = &site->identity;
	const struct fr_identity *from = &earlier->identity;

	fr_site_init(site);
	for (int dir = FR_PLACES; dir < FR_DIRS; dir++) {
		site->anchors[FR_HOST_TABLE][dir] = earlier->anchors[FR_HOST_TABLE][dir];
		earlier->anchors[FR_HOST_TABLE][dir].fd = -1;
	}
	site->spare_host_table = earlier->spare_host_table;
	/* Not the whole of it: each page that a child writes to costs it a fault. */
	memcpy(identity, from, offsetof(struct fr_identity, repository));
	memcpy(identity->repository, from->repository, strlen(from->repository));
	memcpy(identity->arenas, from->arenas, strlen(from->arenas));
	if (earlier->arena.header)
		memcpy(identity->parent, from->id, sizeof(from->id));
}

static unsigned next_kept(const struct fr_site *site, unsigned from, bool keep_stderr)
{
	unsigned least = keep_stderr && from <= STDERR_FILENO ? STDERR_FILENO : UINT_MAX;

	for (int dir = 0; dir < FR_DIRS; dir++) {
		int fd = anchor_of(site, (enum fr_dir)dir);

		if (fd >= 0 && (unsigned)fd >= from)
			least = FR_MIN(least, (unsigned)fd);
	}
	return least;
}

bool fr_site_isolate(const struct fr_site *site, bool keep_stderr)
{
	unsigned from = 0, kept;
	int filler;

	while ((kept = next_kept(site, from, keep_stderr)) != UINT_MAX)
		from = kept + 1;
	/* ThreadSanitizer takes a descriptor's number to mean the same file in every thread. */
	if (__tsan_init)
		return false;
	/* The kernel does not copy what this closes. A copy would keep an epoll entry alive. */
	if (close_range(from, UINT_MAX, CLOSE_RANGE_UNSHARE) != 0)
		return false;
	from = 0;
	/* The flag each time: Valgrind may answer that first call itself, and unshare nothing. */
	for (; (kept = next_kept(site, from, keep_stderr)) != UINT_MAX; from = kept + 1)
		if (kept > from)
			close_range(from, kept - 1, CLOSE_RANGE_UNSHARE);
	close_range(from, UINT_MAX, CLOSE_RANGE_UNSHARE);
	/* A message that some library writes to a standard stream must not land in a chunk. */
	do
		filler = open("/", O_PATH | O_CLOEXEC);
	while (filler >= 0 && filler <= STDERR_FILENO);
	fr_close(filler);
	return true;
}

bool fr_site_make_own_table(struct fr_site *site, bool keep_stderr)
{
	if (table == FR_HOST_TABLE && !fr_seccomp_is_stricter() &&
	    fr_site_isolate(site, keep_stderr)) {
		memcpy(site->anchors[FR_OWN_TABLE], site->anchors[FR_HOST_TABLE],
		       sizeof(*site->anchors));
		atomic_store(&site->table_tid, gettid());
		table = FR_OWN_TABLE;
	}
	return table == FR_OWN_TABLE;
}

void fr_site_enter_own_table(const struct fr_site *site)
{
	table = atomic_load(&site->table_tid) ? FR_OWN_TABLE : FR_HOST_TABLE;
}
