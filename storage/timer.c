/* storage/timer.c - see timer.h. */
#include "storage/timer.h"

#include "storage/clock.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

int fr_timer_create(clockid_t clock, int signal, pid_t tid, uintptr_t value)
{
	struct sigevent event = { .sigev_notify = tid ? SIGEV_THREAD_ID : SIGEV_SIGNAL,
				  .sigev_signo = signal,
				  .sigev_value.sival_ptr = (void *)value };
	int timer;

	event._sigev_un._tid = tid;
	return syscall(SYS_timer_create, clock, &event, &timer) == 0 ? timer : -1;
}

int64_t fr_timer_arm(int timer, int flags, int64_t first, int64_t period)
{
	struct itimerspec when = { fr_timespec(period), fr_timespec(first) }, before = { 0 };

	syscall(SYS_timer_settime, timer, flags, &when, &before);
	return before.it_value.tv_sec * FR_SECOND + before.it_value.tv_nsec;
}

void fr_timer_delete(int timer)
{
	syscall(SYS_timer_delete, timer);
}
