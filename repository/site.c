/* repository/site.c - see site.h. */
#include "repository/site.h"

#include "storage/text.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Out of the way of hosts that count on low numbers, such as a closed standard input's, and of the
 * round ones that shell scripts pick. */
#define ANCHORS_FROM 231

/* ThreadSanitizer takes a descriptor's number to mean the same file in every thread. */
extern void __tsan_init(void) __attribute__((weak));

void fr_site_init(struct fr_site *site)
{
	for (int dir = 0; dir < FR_DIRS; dir++)
		site->anchors[dir].fd = -1;
	site->arena_place = FR_PLACES;
}

/* The anchor's descriptor if it is still ours, else -1. */
static int anchor_of(const struct fr_site *site, enum fr_dir dir)
{
	const struct fr_anchor *anchor = &site->anchors[dir];
	struct stat status;

	return anchor->fd >= 0 && fstat(anchor->fd, &status) == 0 &&
			       status.st_dev == anchor->device && status.st_ino == anchor->inode
		       ? anchor->fd
		       : -1;
}

void fr_site_drop_anchor(struct fr_site *site, enum fr_dir dir)
{
	fr_close(anchor_of(site, dir));
	site->anchors[dir].fd = -1;
}

/* Takes the descriptor over. */
static void keep(struct fr_site *site, enum fr_dir dir, int fd)
{
	struct stat status;
	int high;

	if (fd < 0)
		return;
	/* A good one stays, since tables of descriptors other than this thread's know its number.
	 */
	if (fstat(fd, &status) == 0 &&
	    (anchor_of(site, dir) < 0 || status.st_dev != site->anchors[dir].device ||
	     status.st_ino != site->anchors[dir].inode)) {
		high = fcntl(fd, F_DUPFD_CLOEXEC, ANCHORS_FROM);
		if (high < 0)
			high = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		fr_site_drop_anchor(site, dir);
		site->anchors[dir] = (struct fr_anchor){ high, status.st_dev, status.st_ino };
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

static int open_anchored(const struct fr_site *site, enum fr_dir dir)
{
	int fd = anchor_of(site, dir);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && status.st_nlink ? fr_open_dir_at(fd, ".")
								     : -ENOENT;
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
	return make ? fr_make_dir_at(parent, name, closed ? dir_mode(site) : 0700)
		    : fr_open_dir_at(parent, name);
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

int fr_site_make_repository(struct fr_site *site)
{
	int fd = open_repository(site, true);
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
	int repository = open_repository(site, false);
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
	keep(site, FR_DIR_REPOSITORY, open_repository(site, true));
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

/* The space is reserved before it is mapped, so that a store can never raise SIGBUS. */
static int map_file(struct fr_site *site, enum fr_place place, size_t size, void **memory)
{
	int dir = open_place(site, place, false), fd = -EFBIG, err;

	if (fr_may_write(size))
		fd = fr_create_at(dir, FR_ARENA_FILE, 0600);
	err = fd < 0 ? fd : -posix_fallocate(fd, 0, (off_t)size);
	if (!err) {
		*memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		err = *memory == MAP_FAILED ? -errno : 0;
	}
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
	void *memory = NULL;
	int shadow, err;

	site->open_modes = geteuid() == 0;
	shadow = claim(site, FR_SHADOW);
	keep(site, FR_DIR_SHADOW, shadow);
	err = shadow < 0 ? shadow : map_file(site, FR_SHADOW, size, &memory);
	site->errors[FR_SHADOW] = err;
	if (shadow < 0)
		fr_site_remove(site, FR_SHADOW);
	if (err && site->proofs[FR_HOME])
		err = map_file(site, FR_HOME, size, &memory);
	if (err)
		memory = fr_pages_alloc(size);
	if (!memory)
		return -ENOMEM;
	/* A child must never write to its parent's arena, nor keep its memory. */
	madvise(memory, size, MADV_DONTFORK);
	fr_arena_format(&site->arena, memory, size);
	return 0;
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

void fr_site_blank_arena(const struct fr_site *site, bool replace)
{
	if (site->arena.header)
		(void)mmap(site->arena.header, site->arena.size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE |
				   (replace ? MAP_FIXED : MAP_FIXED_NOREPLACE),
			   -1, 0);
}

void fr_site_close(struct fr_site *site, bool arena_in_use)
{
	for (int dir = 0; dir < FR_DIRS; dir++)
		fr_site_drop_anchor(site, (enum fr_dir)dir);
	for (int place = 0; place < FR_PLACES; place++)
		fr_identity_release(site->proofs[place]);
	if (arena_in_use)
		fr_site_blank_arena(site, true);
	else
		fr_pages_free(site->arena.header, site->arena.size);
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

	if (__tsan_init || close_range(UINT_MAX, UINT_MAX, CLOSE_RANGE_UNSHARE) != 0)
		return false;
	/* The flag each time: Valgrind answers that first call itself, and unshares nothing. */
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
