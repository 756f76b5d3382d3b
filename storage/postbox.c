/* storage/postbox.c - see postbox.h. Accesses without a stated order are sequentially consistent.
 */
#include "storage/postbox.h"

#include "storage/arena.h"
#include "storage/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ASLEEP (UINT32_C(1) << 31)
#define MAPPED offsetof(struct fr_arena_header, has_children)

static _Atomic uint32_t requested, private_bell;
static _Atomic uint32_t *_Atomic bell = &private_bell;
/* The arena's first page, once more. It is never unmapped, since a poster may be about to ring. */
static struct fr_arena_header *page;

static void futex(_Atomic uint32_t *word, int operation, uint32_t value, int64_t deadline)
{
	struct timespec until = fr_timespec(deadline);
	int saved = errno;

	syscall(SYS_futex, word, operation, value, &until, NULL, FUTEX_BITSET_MATCH_ANY);
	errno = saved;
}

void fr_futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t deadline)
{
	futex(word, FUTEX_WAIT_BITSET_PRIVATE, value, deadline);
}

void fr_futex_wake(_Atomic uint32_t *word)
{
	futex(word, FUTEX_WAKE_PRIVATE, INT_MAX, 0);
}

void fr_post(uint32_t requests)
{
	_Atomic uint32_t *word;

	/* Every poster wakes, since the first may be preempted before it does. Also release [post],
	 * pairs with fr_postbox_take(): the taker sees what the request is about. */
	if (!(atomic_fetch_or(&requested, requests) & ASLEEP))
		return;
	word = atomic_load(&bell);
	atomic_fetch_add(word, 1);
	futex(word, FUTEX_WAKE, INT_MAX, 0);
}

bool fr_postbox_is_empty(void)
{
	return !atomic_load(&requested);
}

uint32_t fr_postbox_take(int64_t deadline)
{
	_Atomic uint32_t *word = atomic_load(&bell);
	uint32_t rings = atomic_load(word), empty = 0;

	if (deadline > fr_now() && atomic_compare_exchange_strong(&requested, &empty, ASLEEP))
		futex(word, FUTEX_WAIT_BITSET, rings, deadline);
	/* Also acquire [post], pairs with fr_post(). */
	return atomic_exchange(&requested, 0) & ~ASLEEP;
}

bool fr_postbox_share_bell(int fd)
{
	bool shared = fd >= 0 && (page || (page = fr_pages_alloc(MAPPED))) &&
		      mmap(page, MAPPED, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) !=
			      MAP_FAILED;

	atomic_store(&bell, shared ? &page->bell : &private_bell);
	/* Or it would keep the file's memory. */
	if (!shared && page)
		fr_pages_replace(page, MAPPED);
	return shared;
}

/* Only the kernel touches the page, so a file that has shrunk does no harm. */
void fr_postbox_ring(int fd)
{
	struct fr_arena_header *header = mmap(NULL, MAPPED, PROT_READ, MAP_SHARED, fd, 0);

	if (header == MAP_FAILED)
		return;
	futex(&header->bell, FUTEX_WAKE, INT_MAX, 0);
	munmap(header, MAPPED);
}

void fr_postbox_after_fork(void)
{
	atomic_store(&requested, 0);
	atomic_store(&bell, &private_bell);
}
