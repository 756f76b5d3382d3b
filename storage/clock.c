/* storage/clock.c - see clock.h. */
#include "storage/clock.h"

#include "storage/hook.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SOURCE_FILE "/sys/devices/system/clocksource/clocksource0/current_clocksource"

atomic_bool fr_clock_uses_counter;
_Atomic uint64_t fr_clock_rate;

int64_t fr_clock_read(clockid_t clock)
{
	struct timespec now;

	return clock_gettime(clock, &now) ? -1 : now.tv_sec * FR_SECOND + now.tv_nsec;
}

void fr_clock_source(char name[FR_CLOCK_SOURCE_MAX])
{
	int fd = open(SOURCE_FILE, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, name, FR_CLOCK_SOURCE_MAX);

	name[length > 0 ? length - 1 : 0] = '\0'; /* in place of the newline */
	if (fd >= 0)
		close(fd);
}

bool fr_clock_choose(bool first)
{
	char name[FR_CLOCK_SOURCE_MAX];
	bool trusted;

	fr_clock_source(name);
	trusted = !strcmp(name, FR_COUNTER_NAME) && !(fr_counter() & FR_TICKS_ARE_NANOS) &&
		  !FR_HOOK_VALUE("clock.counter-is-unstable");
	/* A file that went away, as in a chroot, says nothing against the counter. */
	return (first || (*name && !trusted)) &&
	       atomic_exchange_explicit(&fr_clock_uses_counter, trusted, memory_order_relaxed) !=
		       trusted;
}

void fr_clock_set_rate(uint64_t rate)
{
	atomic_store_explicit(&fr_clock_rate, rate, memory_order_relaxed);
}

int64_t fr_clock_wall_offset(void)
{
	int64_t narrowest = INT64_MAX, offset = 0;

	/* The narrowest of several brackets, since the thread may be preempted inside one. */
	for (int i = 0; i < 3 || (i < 100 && narrowest > 5 * FR_MICROSECOND); i++) {
		int64_t before = fr_now(), wall = fr_clock_read(CLOCK_REALTIME);
		int64_t width = fr_now() - before;

		if (width < narrowest) {
			narrowest = width;
			offset = wall - (before + width / 2);
		}
	}
	return offset;
}

void fr_sleep(int64_t ns)
{
	struct timespec span = fr_timespec(ns);

	/* Not through libc, where it is a cancellation point. */
	syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &span, NULL);
}
