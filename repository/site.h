/* repository/site.h - what a recording process sets up: its directories, its proof of life and
 * its arena.
 *
 * The directories are opened early, so that they stay within reach after chroot. A process that
 * starts as root may also drop privileges, and a descriptor does not get past permissions; so
 * its directories are writable by all, but only ever below one that just root can enter.
 *
 * Our threads have a table of descriptors of their own, so each table has its set of these anchors.
 *
 * Threads: any may open a directory; the rest is for one at a time.
 * Signals: safe, since the child of a fork sets up its site in its first emit.
 */
#ifndef FR_SITE_H
#define FR_SITE_H

#include "repository/folder.h"
#include "storage/arena.h"

/* The first two are as in enum fr_place. */
enum fr_dir {
	FR_DIR_SHADOW,
	FR_DIR_HOME,
	FR_DIR_REPOSITORY,
	FR_DIR_DUMPS,
	FR_DIR_WORKERS,
	FR_DIRS
};

/* The host may close any descriptor and get its number for a file of its own, so each use checks
 * that it is still the same directory, and else goes by the path. */
struct fr_anchor {
	int fd;
	dev_t device;
	ino_t inode;
};

enum fr_table {
	FR_HOST_TABLE,
	FR_OWN_TABLE,
	FR_TABLES
};

struct fr_site {
	struct fr_identity identity;
	struct fr_anchor anchors[FR_TABLES][FR_DIRS];
	/* Set where hooks tell of a chroot or setuid in time: until then the host's table has none.
	 */
	bool spare_host_table;
	_Atomic pid_t table_tid; /* the thread that made our own table, or 0 */
	void *proofs[FR_PLACES];
	int errors[FR_PLACES]; /* why each could not be had at the start, or 0 */
	bool open_modes;
	bool is_worker; /* its home is below FR_WORKERS_DIR */
	bool made_repository;
	struct fr_arena arena;
	struct fr_growth growth;
	enum fr_place arena_place; /* FR_PLACES for private memory */
};

/* No directory open; the identity is left alone. */
void fr_site_init(struct fr_site *site);

/* For a new recording, in a child or after the last: takes the names, and the host's anchors of the
 * shared directories, from `earlier`. */
void fr_site_inherit(struct fr_site *site, struct fr_site *earlier);

/* After a failure: removes the directories and the arena, so that it can be tried again. */
void fr_site_undo(struct fr_site *site);

/* Opens, in the caller's table, all the directories that there are. */
void fr_site_anchor(struct fr_site *site);
bool fr_site_has_anchors(const struct fr_site *site);

/* For a program that is exec'd after root's privileges were dropped, and cannot enter the
 * repository. The first leaves it the workers' and the dumps' directories, or keeps them from it.
 * The second finds them, and returns false if the repository stays closed to this process. */
void fr_site_bequeath(const struct fr_site *site, bool wanted);
bool fr_site_adopt(struct fr_site *site);

/* Makes and opens only what all of a service's processes share, and sees that it can be written. */
int fr_site_make_repository(struct fr_site *site);
/* Removes that again, if this site made it and it holds no recording and no dump. */
void fr_site_unmake_repository(const struct fr_site *site);

/* Makes the home and claims it. If the repository is closed to this process, the home goes below
 * the workers' directory that it inherited. The site stays usable after a failure. */
int fr_site_make_home(struct fr_site *site);

/* Makes the shadow, and the arena: in the shadow, else in the home, else in private memory. If the
 * home is needed for that, and not made yet, this makes it. */
int fr_site_make_arena(struct fr_site *site, size_t size);

/* By how much the shadows may grow before they crowd their file system. */
uint64_t fr_site_shadow_room(const struct fr_site *site);

/* Makes again what a cleaner removed, or what could not be made at the start. */
int fr_site_repair(struct fr_site *site, enum fr_place place);

/* A new descriptor, or a negative errno. Only the dumps' directory is made if it is missing. */
int fr_site_open(const struct fr_site *site, enum fr_dir dir);
struct fr_folder fr_site_folder(const struct fr_site *site);

/* For files that the process must still be able to read after it dropped privileges. */
mode_t fr_site_file_mode(const struct fr_site *site);

/* Below the repository. */
struct fr_name fr_site_home_name(const struct fr_site *site);

void fr_site_drop_anchor(struct fr_site *site, enum fr_dir dir);

/* Gives the calling thread, and those that it starts, a table of descriptors of their own, with
 * only the site's directories and perhaps standard error in it. The host can then neither close
 * ours nor hand us one of its own under the same number, and its children inherit none. Needs
 * Linux 5.9; returns whether it worked. */
bool fr_site_isolate(const struct fr_site *site, bool keep_stderr);

/* For the recorder thread: isolates it, unless that is done, and makes its table our own. */
bool fr_site_make_own_table(struct fr_site *site, bool keep_stderr);
/* First thing on a thread that the recorder thread has started. */
void fr_site_enter_own_table(const struct fr_site *site);

void fr_site_remove(const struct fr_site *site, enum fr_place place);

/* Gives up descriptors, proofs and the arena. If a thread may still write to the arena, its
 * addresses stay valid. */
void fr_site_close(struct fr_site *site, bool arena_in_use);

/* In a child: puts private zeros where the arena was, unless something else is there by now. */
void fr_site_blank_arena(const struct fr_site *site);

#endif
