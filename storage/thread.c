/* storage/thread.c - see thread.h. */
#include "storage/thread.h"

#include "storage/epoch.h"
#include "storage/postbox.h"
#include "storage/sparse.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Beside the kernel's signal frames. Generous, since the host's own handlers may run here. */
#define SIGNAL_STACK_ROOM (256 * FR_KIB)
/* A process may have only 65,530 mappings. So the first threads have an area with a guard, which
 * takes two, and the others share one among several. */
#define GUARDED_THREADS 64
#define AREAS_IN_A_GROUP 32
#define THREADS_IN_A_TABLE 128
/* glibc keeps this many keys in the thread itself; setting a later one may call malloc. */
#define KEYS_WITHOUT_MALLOC 32
#define SWEEP_EVERY 256
#define SCRATCH_SIZE (FR_LANES * FR_SCRATCH_SIZE)
#define SCRATCH_RESET 256

__attribute__((tls_model("initial-exec"))) _Thread_local struct fr_thread *fr_self;
__attribute__((tls_model("initial-exec"))) _Thread_local int fr_muted;

/* 0 is free, else a tid. [thread-slot]: the store in release() pairs with the exchange in
 * take_slot(), so the next thread finds the last one done with the lanes and the mapping. */
static _Atomic pid_t owners[FR_THREADS_MAX];
static struct fr_thread first_table[THREADS_IN_A_TABLE];
static void *_Atomic tables[FR_THREADS_MAX / THREADS_IN_A_TABLE] = { first_table };
static void *_Atomic groups[FR_THREADS_MAX / AREAS_IN_A_GROUP];
static _Atomic uint32_t slots_used;
static _Atomic uint32_t adoptions;

static void (*exit_hook)(struct fr_thread *);
static pthread_key_t exit_key;
static bool have_exit_key;
static size_t page_size, stack_size;

struct fr_thread *fr_thread_at(uint32_t slot)
{
	return (struct fr_thread *)atomic_load(&tables[slot / THREADS_IN_A_TABLE]) +
	       slot % THREADS_IN_A_TABLE;
}

static void release(uint32_t slot)
{
	for (int i = 0; i < FR_LANES; i++)
		atomic_store(&fr_thread_at(slot)->lanes[i].mark, 0);
	atomic_store_explicit(&owners[slot], 0, memory_order_release);
}

static void on_thread_exit(void *unused)
{
	struct fr_thread *thread = fr_self;
	stack_t stack;

	(void)unused;
	if (!thread)
		return;
	/* First, so that an event from a handler or a later destructor takes a new slot. */
	fr_self = NULL;
	atomic_signal_fence(memory_order_seq_cst);
	exit_hook(thread);
	if (thread->area && sigaltstack(NULL, &stack) == 0 &&
	    stack.ss_sp == thread->area + page_size &&
	    sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) != 0)
		return; /* Still on it: the sweep frees the slot. */
	release(thread->slot);
}

void fr_threads_init(void (*at_exit)(struct fr_thread *))
{
	exit_hook = at_exit;
	page_size = (size_t)sysconf(_SC_PAGESIZE);
	/* Room for a fault inside a handler inside a handler. */
	stack_size = 3 * (size_t)sysconf(_SC_MINSIGSTKSZ) + SIGNAL_STACK_ROOM;
	stack_size += page_size - stack_size % page_size;
	have_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
	if (have_exit_key && exit_key >= KEYS_WITHOUT_MALLOC) {
		pthread_key_delete(exit_key);
		have_exit_key = false;
	}
}

static struct fr_thread *take_slot(pid_t tid)
{
	for (uint32_t slot = 0; slot < FR_THREADS_MAX; slot++) {
		pid_t nobody = 0;
		uint32_t used;

		if (slot % THREADS_IN_A_TABLE == 0 &&
		    !fr_pages_once(&tables[slot / THREADS_IN_A_TABLE],
				   THREADS_IN_A_TABLE * sizeof(struct fr_thread)))
			return NULL;
		if (atomic_load_explicit(&owners[slot], memory_order_relaxed) ||
		    !atomic_compare_exchange_strong_explicit(&owners[slot], &nobody, tid,
							     memory_order_acquire,
							     memory_order_relaxed))
			continue;
		/* Sequentially consistent [epoch]: the recorder must look at this slot's marks. */
		used = atomic_load(&slots_used);
		while (used <= slot && !atomic_compare_exchange_weak(&slots_used, &used, slot + 1))
			;
		fr_thread_at(slot)->slot = slot;
		return fr_thread_at(slot);
	}
	return NULL;
}

static uint8_t *new_area(uint32_t slot)
{
	size_t size = page_size + stack_size + SCRATCH_SIZE;
	uint8_t *pages;

	size += (page_size - size % page_size) % page_size;
	if (slot < GUARDED_THREADS) {
		pages = fr_pages_alloc(size);
		if (pages)
			mprotect(pages, page_size, PROT_NONE);
		fr_sparse_add(pages, size);
		return pages;
	}
	pages = fr_pages_once(&groups[slot / AREAS_IN_A_GROUP], AREAS_IN_A_GROUP * size);
	if (slot % AREAS_IN_A_GROUP == 0)
		fr_sparse_add(pages, AREAS_IN_A_GROUP * size);
	return pages ? pages + slot % AREAS_IN_A_GROUP * size : NULL;
}

static uint8_t *scratch_of(struct fr_thread *thread)
{
	if (!thread->area) {
		thread->area = new_area(thread->slot);
	} else {
		/* Only the start holds state; clearing the rest would make it resident. */
		for (size_t i = 0; i < FR_LANES; i++)
			memset(thread->area + page_size + stack_size + i * FR_SCRATCH_SIZE, 0,
			       SCRATCH_RESET);
	}
	return thread->area ? thread->area + page_size + stack_size : NULL;
}

static void reset(struct fr_thread *thread, pid_t tid)
{
	uint8_t *scratch = scratch_of(thread);

	for (size_t i = 0; i < FR_LANES; i++) {
		struct fr_lane *lane = &thread->lanes[i];

		lane->epoch = FR_EPOCH_STEP;
		lane->capacity = 0;
		lane->author = (struct fr_author){ .tid = (uint64_t)tid };
		lane->scratch = scratch ? scratch + i * FR_SCRATCH_SIZE : NULL;
	}
}

struct fr_thread *fr_thread_adopt(void)
{
	int saved = errno;
	pid_t tid = gettid();
	struct fr_thread *thread = fr_self ? NULL : take_slot(tid), *none = NULL;

	if (thread) {
		reset(thread, tid);
		/* Relaxed, on a thread's own word: a handler may have adopted it meanwhile. */
		atomic_signal_fence(memory_order_seq_cst);
		if (!__atomic_compare_exchange_n(&fr_self, &none, thread, false, __ATOMIC_RELAXED,
						 __ATOMIC_RELAXED))
			release(thread->slot);
		else if (have_exit_key)
			pthread_setspecific(exit_key, thread);
	}
	if (fr_self)
		fr_thread_ensure_signal_stack(fr_self);
	/* Relaxed: it only paces the sweep. */
	if (atomic_fetch_add_explicit(&adoptions, 1, memory_order_relaxed) % SWEEP_EVERY ==
	    SWEEP_EVERY - 1)
		fr_post(FR_POST_THREADS);
	errno = saved;
	return fr_self;
}

void fr_thread_ensure_signal_stack(struct fr_thread *thread)
{
	uint8_t *mapping = thread->area;
	int saved = errno;
	stack_t stack;

	if (mapping && sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE))
		sigaltstack(&(stack_t){ .ss_sp = mapping + page_size, .ss_size = stack_size },
			    NULL);
	errno = saved;
}

uint32_t fr_thread_slots(void)
{
	return atomic_load(&slots_used);
}

pid_t fr_thread_owner(uint32_t slot)
{
	return atomic_load(&owners[slot]);
}

void fr_threads_sweep(void)
{
	uint32_t count = fr_thread_slots();
	pid_t pid = getpid();

	for (uint32_t slot = 0; slot < count; slot++) {
		pid_t tid = atomic_load_explicit(&owners[slot], memory_order_relaxed);

		/* The exchange fails if the thread gave the slot up itself before it ended. */
		if (tid > 0 && tgkill(pid, tid, 0) != 0 && errno == ESRCH &&
		    atomic_compare_exchange_strong(&owners[slot], &tid, -1))
			release(slot);
	}
}

void fr_threads_after_fork(void)
{
	uint32_t count = fr_thread_slots();
	pid_t tid = gettid();

	for (uint32_t slot = 0; slot < count; slot++)
		if (fr_thread_at(slot) != fr_self && atomic_load(&owners[slot]))
			release(slot);
	if (!fr_self)
		return;
	atomic_store(&owners[fr_self->slot], tid);
	for (int i = 0; i < FR_LANES; i++)
		fr_self->lanes[i].author.tid = (uint64_t)tid;
}
