/* tests/unit/unwind/plugin.c - a module for the tests to load. Builds with another WORK and FRAME
 * have the same size and the same call sites, but other names and other unwind rules. */
#include <unistd.h>

#ifndef WORK
#define WORK work_one
#define FRAME 256
#endif

#define KEPT __attribute__((noinline, used))

KEPT static void WORK(void (*callback)(void))
{
	char room[FRAME];

	callback();
	__asm__ volatile("" : : "r"(room) : "memory");
}

KEPT void plugin_call(void (*callback)(void))
{
	WORK(callback);
	__asm__ volatile("");
}

/* Goes through the PLT, and the first time through the lazy binder. */
KEPT int plugin_call_libc(void)
{
	return getppid() + 1;
}

KEPT int __plugin_aliased(void)
{
	return 7;
}

int plugin_aliased(void) __attribute__((weak, alias("__plugin_aliased")));
KEPT static int local(void) __attribute__((alias("__plugin_aliased")));
