/* storage/private_heap.c - see private_heap.h.
 *
 * Small blocks are cut from the current page, one after another, and a large one takes a run of
 * pages. A page is free again once all its blocks are, which suits work that frees all at its end.
 */
#include "storage/private_heap.h"

#include "storage/clock.h"
#include "storage/lock.h"

#include <string.h>

#define PAGE (4 * FR_KIB)
#define PAGES (FR_PRIVATE_HEAP_SIZE / PAGE)
#define HEADER 16 /* before each block: its size */
#define SMALL_MAX (PAGE / 2)
#define LOCK_PATIENCE FR_SECOND

_Alignas(PAGE) char fr_shared_private_heap[FR_PRIVATE_HEAP_SIZE];
__attribute__((tls_model("initial-exec"))) _Thread_local bool fr_shared_own_work;

static struct fr_lock lock;
/* Under the lock. The current page has one user more than it has blocks. */
static uint16_t users[PAGES];
static size_t current, room, first_free, touched;
static bool held_for_fork;

static size_t pages_for(size_t size)
{
	return (size + PAGE - 1) / PAGE;
}

/* Returns the first, or PAGES if there is no such run. */
static size_t take_pages(size_t count)
{
	size_t run = 0, page;

	while (first_free < PAGES && users[first_free])
		first_free++;
	for (page = first_free; page < PAGES && run < count; page++)
		run = users[page] ? 0 : run + 1;
	if (run < count)
		return PAGES;
	for (size_t i = page - count; i < page; i++)
		users[i] = 1;
	touched = FR_MAX(touched, page);
	return page - count;
}

static void leave_page(size_t page)
{
	if (--users[page] == 0)
		first_free = FR_MIN(first_free, page);
}

static char *take(size_t size)
{
	size_t page = size > SMALL_MAX || size > room ? take_pages(pages_for(size)) : current;

	if (page == PAGES)
		return NULL;
	if (size > SMALL_MAX)
		return fr_shared_private_heap + page * PAGE;
	if (size > room) {
		if (room)
			leave_page(current);
		current = page;
		room = PAGE;
	}
	room -= size;
	if (room)
		users[current]++;
	return fr_shared_private_heap + current * PAGE + room;
}

void *fr_shared_private_alloc(size_t size)
{
	size_t whole = HEADER + (FR_MAX(size, 1) + HEADER - 1) / HEADER * HEADER;
	char *start;

	if (size > FR_PRIVATE_HEAP_SIZE / 2 || fr_lock(&lock, LOCK_PATIENCE))
		return NULL;
	start = take(whole);
	fr_unlock(&lock);
	if (!start)
		return NULL;
	memcpy(start, &whole, sizeof(whole));
	return memset(start + HEADER, 0, whole - HEADER);
}

size_t fr_shared_private_size(const void *block)
{
	size_t whole;

	memcpy(&whole, (const char *)block - HEADER, sizeof(whole));
	return whole - HEADER;
}

void fr_shared_private_free(void *block)
{
	size_t first = (size_t)((char *)block - HEADER - fr_shared_private_heap) / PAGE;
	size_t count = pages_for(fr_shared_private_size(block) + HEADER);

	if (fr_lock(&lock, LOCK_PATIENCE))
		return;
	for (size_t page = first; page < FR_MIN(first + count, PAGES); page++)
		leave_page(page);
	fr_unlock(&lock);
}

void fr_private_heap_trim(void)
{
	size_t run = 0, used = 0;

	if (fr_lock(&lock, LOCK_PATIENCE))
		return;
	for (size_t page = 0; page <= touched; page++) {
		if (page < touched && !users[page]) {
			run++;
			continue;
		}
		fr_pages_release(fr_shared_private_heap + (page - run) * PAGE, run * PAGE);
		used = page < touched ? page + 1 : used;
		run = 0;
	}
	touched = used;
	fr_unlock(&lock);
}

void fr_private_heap_lock(void)
{
	held_for_fork = fr_lock(&lock, LOCK_PATIENCE) == 0;
}

void fr_private_heap_unlock(void)
{
	if (held_for_fork)
		fr_unlock(&lock);
}
