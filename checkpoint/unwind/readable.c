/* checkpoint/unwind/readable.c - see readable.h. */
#include "checkpoint/unwind/readable.h"

#include "storage/hook.h"
#include "storage/memory.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* A stack pointer further than this below the known stack is taken to be on another. */
#define GROWTH_MAX (32 * FR_MIB)

/* Written once, before any walk. */
static bool probe_works;
static uintptr_t main_stack_top;
static uintptr_t main_thread; /* 0 if another thread did the set-up. */

static uintptr_t page_of(uintptr_t address)
{
	return address & ~(FR_PAGE - 1);
}

/* rt_sigprocmask copies the new mask in before it looks at `how`, so with a bad `how` it changes
 * nothing and fails with EFAULT or EINVAL. No seccomp policy can do without this call. */
static bool probe(uintptr_t page)
{
	int saved = errno;
	bool readable;

	FR_HOOK("unwind-probe");
	readable = page && syscall(SYS_rt_sigprocmask, -1L, page, NULL, 8L) && errno == EINVAL;
	errno = saved;
	return readable;
}

int fr_readable_init(void)
{
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);

	/* The kernel puts these bytes above the first frame. */
	main_stack_top = getauxval(AT_RANDOM);
	if (gettid() == getpid() && main_stack_top - here < GROWTH_MAX)
		main_thread = (uintptr_t)pthread_self();
	probe_works = probe(page_of(here)) && !probe(page_of(UINTPTR_MAX));
	return probe_works ? 0 : -ENOTSUP;
}

bool fr_readable(uintptr_t address, size_t size)
{
	if (!probe_works || address > UINTPTR_MAX - FR_PAGE - size)
		return false;
	for (uintptr_t page = page_of(address); page < address + size; page += FR_PAGE)
		if (!probe(page))
			return false;
	return true;
}

FR_UNSANITIZED static bool ask_and_copy(uint8_t *out, uintptr_t address, size_t size)
{
	if (!fr_readable(address, size))
		return false;
	for (size_t i = 0; i < size; i++)
		out[i] = ((const volatile uint8_t *)address)[i];
	return true;
}

bool fr_copy(void *out, uintptr_t address, size_t size)
{
	struct iovec to = { out, size }, from = { (void *)address, size };
	int saved = errno;
	long got = -1;
	bool whole;

	FR_HOOK("unwind-copy");
	errno = 0;
	/* A filter might kill the process for this call, which is far worse than the race. */
	if (prctl(PR_GET_SECCOMP) == 0)
		got = syscall(SYS_process_vm_readv, (long)gettid(), &to, 1L, &from, 1L, 0L);
	whole = got >= 0 || errno == EFAULT ? got == (long)size : ask_and_copy(out, address, size);
	errno = saved;
	return whole;
}

/* It wakes and moves no waiter, but first compares. */
bool fr_holds_word(uintptr_t address, uint32_t word)
{
	int saved = errno;
	bool holds = !syscall(SYS_futex, address, (long)FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, address,
			      (long)word);

	errno = saved;
	return holds;
}

/* glibc keeps a thread's descriptor at the top of its stack, except for the main thread. */
static uintptr_t own_stack_top(void)
{
	uintptr_t self = (uintptr_t)pthread_self();
	bool is_main = main_thread ? self == main_thread : gettid() == getpid();

	return is_main ? main_stack_top : self;
}

/* A page belongs to the stack if no guard lies between it and the part already known. The probes
 * go upwards, since going downwards would make the main stack grow. */
void fr_own_stack_extend(struct fr_unwinder *unwinder, uintptr_t bottom)
{
	if (!unwinder->high)
		unwinder->low = unwinder->high = own_stack_top() & ~(sizeof(uintptr_t) - 1);
	if (bottom < unwinder->floor || unwinder->low - bottom > GROWTH_MAX)
		return;
	for (uintptr_t page = bottom; page < unwinder->low; page += FR_PAGE) {
		if (!fr_readable(page, 1)) {
			unwinder->floor = page + FR_PAGE;
			return;
		}
	}
	unwinder->low = bottom;
}

bool fr_window_reach(struct fr_window *window, uintptr_t address, uintptr_t *out)
{
	uintptr_t low = page_of(address);
	uintptr_t high = page_of(address + sizeof(uintptr_t) - 1) + FR_PAGE;
	uintptr_t old_high = window->low + window->span + sizeof(uintptr_t) - 1;

	if (window->own)
		return fr_copy(out, address, sizeof(*out));
	if (!fr_readable(address, sizeof(uintptr_t)))
		return false;
	if (window->span && low <= old_high && high >= window->low) {
		low = FR_MIN(low, window->low);
		high = FR_MAX(high, old_high);
	}
	*window = fr_window_between(low, high);
	*out = fr_peek(address);
	return true;
}
