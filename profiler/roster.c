/* profiler/roster.c - see roster.h. The atomics are sequentially consistent; none is hot. */
#include "profiler/roster.h"

#include "profiler/proc.h"
#include "repository/io.h"
#include "storage/lane.h"
#include "storage/lock.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOCK_PATIENCE (500 * FR_MILLISECOND)
#define BUCKETS 4096
#define MEMBERS_IN_A_TABLE 128

static struct fr_lock lock;
static void *_Atomic tables[FR_THREADS_MAX / MEMBERS_IN_A_TABLE];
/* Chains of places by tid, and the free list: each link is a place plus one. */
static uint32_t buckets[BUCKETS], links[FR_THREADS_MAX], first_free;
static _Atomic uint32_t places, count;
static uint64_t serials;
static uint32_t scans;

bool fr_roster_lock(void)
{
	return fr_lock(&lock, LOCK_PATIENCE) == 0;
}

void fr_roster_unlock(void)
{
	fr_unlock(&lock);
}

uint32_t fr_roster_places(void)
{
	return atomic_load(&places);
}

static uint32_t count_members(void)
{
	return atomic_load(&count);
}

struct fr_member *fr_member_at(uint32_t place)
{
	return (struct fr_member *)atomic_load(&tables[place / MEMBERS_IN_A_TABLE]) +
	       place % MEMBERS_IN_A_TABLE;
}

void fr_roster_each(void (*visit)(struct fr_member *member, void *context), void *context)
{
	for (uint32_t place = 0; place < fr_roster_places(); place++) {
		if (!atomic_load(&fr_member_at(place)->tid) || !fr_roster_lock())
			continue;
		if (atomic_load(&fr_member_at(place)->tid))
			visit(fr_member_at(place), context);
		fr_roster_unlock();
	}
}

static uint32_t *link_to(pid_t tid)
{
	uint32_t *link = &buckets[(uint32_t)tid % BUCKETS];

	while (*link && atomic_load(&fr_member_at(*link - 1)->tid) != tid)
		link = &links[*link - 1];
	return link;
}

struct fr_member *fr_roster_find(pid_t tid, bool add)
{
	uint32_t *link = link_to(tid), place;
	struct fr_member *member;

	if (*link)
		return fr_member_at(*link - 1);
	if (!add || count_members() == FR_THREADS_MAX ||
	    !fr_pages_once(&tables[count_members() / MEMBERS_IN_A_TABLE],
			   MEMBERS_IN_A_TABLE * sizeof(*member)))
		return NULL;
	place = first_free ? first_free - 1 : atomic_fetch_add(&places, 1);
	first_free = first_free ? links[place] : 0;
	links[place] = 0;
	*link = place + 1;
	member = fr_member_at(place);
	member->place = place;
	member->serial = ++serials;
	member->own = member->came_by_itself = member->trouble_told = false;
	member->trouble = FR_TROUBLE_NONE;
	member->looks = 0;
	member->seen = scans;
	member->cpu_seen = 0;
	member->author.key = 0;
	atomic_store(&member->tid, tid);
	atomic_fetch_add(&count, 1);
	return member;
}

void fr_roster_remove(struct fr_member *member)
{
	uint32_t place = member->place;

	*link_to(atomic_load(&member->tid)) = links[place];
	links[place] = first_free;
	first_free = place + 1;
	atomic_store(&member->tid, 0);
	atomic_fetch_sub(&count, 1);
}

/* A listing can miss a thread while others end, so the kernel is asked again. */
static void check_unseen(struct fr_member *member, void *context)
{
	void (**gone)(struct fr_member *) = context;

	if (member->seen != scans && tgkill(getpid(), atomic_load(&member->tid), 0) != 0 &&
	    errno == ESRCH)
		(*gone)(member);
}

void fr_roster_scan(void (*gone)(struct fr_member *member))
{
	int tasks = fr_proc_open_file("task");
	struct fr_listing listing;
	struct fr_member *member;
	const char *name;

	if (fr_roster_lock()) {
		scans++;
		fr_roster_unlock();
	}
	fr_listing_open(&listing, tasks);
	while ((name = fr_listing_next(&listing))) {
		if (!fr_roster_lock())
			continue;
		member = fr_roster_find((pid_t)strtol(name, NULL, 10), true);
		if (member)
			member->seen = scans;
		fr_roster_unlock();
	}
	fr_close(tasks);
	fr_roster_each(check_unseen, &gone);
}

bool fr_roster_differs(void)
{
	int tasks = fr_proc_open_file("task");
	struct stat status;
	/* A link for each thread, beside the directory's own two. */
	bool differs =
		tasks >= 0 && fstat(tasks, &status) == 0 && status.st_nlink != 2 + count_members();

	fr_close(tasks);
	return differs;
}

/* As pthread_getcpuclockid() makes it, which needs a handle that may be stale. */
clockid_t fr_thread_clock(pid_t tid)
{
	const unsigned per_thread = 4, scheduler = 2;

	return (clockid_t)(~(unsigned)tid << 3 | per_thread | scheduler);
}

int64_t fr_thread_cpu(pid_t tid)
{
	return fr_clock_read(fr_thread_clock(tid));
}

void fr_author_rename(struct fr_author *author, pid_t tid, const char *name)
{
	struct fr_author now = { .tid = (uint64_t)tid };
	struct fr_arena *arena = fr_epoch_visit();

	memcpy(now.name, name, strnlen(name, sizeof(now.name) - 1));
	if (arena && (!author->key ||
		      (*now.name && memcmp(now.name, author->name, sizeof(now.name)) != 0))) {
		now.key = fr_author_key(arena);
		*author = now;
	}
	fr_epoch_end_visit();
}

void fr_author_refresh(struct fr_author *author, pid_t tid)
{
	char text[FR_PROC_TEXT_MAX];

	if (fr_proc_read(tid, "comm", text))
		text[strlen(text) - 1] = '\0';
	fr_author_rename(author, tid, text);
}

const struct fr_author *fr_member_author(struct fr_member *member)
{
	fr_author_refresh(&member->author, atomic_load(&member->tid));
	return &member->author;
}

void fr_roster_after_fork(void)
{
	uint32_t used = fr_roster_places();

	atomic_store(&lock.word, 0);
	/* Not all the buckets: each page that a child writes to costs it a copy. */
	for (uint32_t place = 0; place < used; place++) {
		struct fr_member *member = fr_member_at(place);

		buckets[(uint32_t)atomic_exchange(&member->tid, 0) % BUCKETS] = 0;
		for (int kind = 0; kind < FR_CLOCK_KINDS; kind++)
			atomic_store(&member->periods[kind], 0);
	}
	first_free = 0;
	atomic_store(&places, 0);
	atomic_store(&count, 0);
}
