/* storage/hook.h - named points at which a test can pause a thread or force a fault.
 *
 * Threads: any.
 * Signals: as safe as the test's own function. Without FR_HOOKS nothing is compiled in.
 *
 * Hooks stand in .c files only: the tests' build compiles anew just those that name one.
 */
#ifndef FR_HOOK_H
#define FR_HOOK_H

#ifdef FR_HOOKS
/* A test program defines this. What a nonzero result means is up to each point. */
__attribute__((weak)) long fr_hook(const char *name);
#define FR_HOOK_VALUE(name) (fr_hook ? fr_hook(name) : 0)
#else
#define FR_HOOK_VALUE(name) 0L
#endif

#define FR_HOOK(name) ((void)FR_HOOK_VALUE(name))

#endif
