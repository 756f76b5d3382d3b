/* preload/exec.c - ends the recording before an exec, and begins another if that fails. Inside
 * glibc these functions do not call each other by name, so each has a hook.
 *
 * Threads: any.
 * Signals: safe, also in the child of a vfork().
 */
#include "preload/launch.h"
#include "preload/next.h"
#include "profiler/masks.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

FR_DECLARE_NEXT(execve);
FR_DECLARE_NEXT(execvpe);
FR_DECLARE_NEXT(execveat);
FR_DECLARE_NEXT(fexecve);

struct before {
	bool aside, closed;
};

static struct before step_aside(void)
{
	bool aside = fr_shared_step_aside(FR_FOR_EXEC);

	return (struct before){ aside, fr_shared_mask_close_for_exec() };
}

static int failed(struct before before, int result)
{
	int saved = errno;

	if (before.closed)
		fr_shared_mask_open();
	if (before.aside)
		fr_shared_come_back();
	errno = saved;
	return result;
}

static int exec_now(__typeof__(execve) *exec, const char *file, char *const argv[],
		    char *const envp[])
{
	struct before before = step_aside();

	return failed(before, exec(file, argv, envp));
}

/* On the stack, since the child of a vfork() could never free anything else. */
static __attribute__((noinline)) int exec_carrying(__typeof__(execve) *exec, const char *file,
						   char *const argv[], char *const envp[])
{
	size_t count = 0;

	while (envp && envp[count])
		count++;
	{
		char *copy[count + FR_CARRIED + 1], preload[FR_PRELOAD_MAX];

		fr_launch_carry(envp, copy, preload);
		return exec_now(exec, file, argv, copy);
	}
}

static int exec_named(__typeof__(execve) *exec, bool is_path, const char *file, char *const argv[],
		      char *const envp[])
{
	enum fr_following following;
	int result, saved;

	/* Shells try each directory of the PATH in turn. */
	if (is_path && access(file, F_OK) != 0)
		return exec(file, argv, envp);
	following = fr_launch_follow(file, envp);
	fr_shared_bequeath(following != FR_NOT_FOLLOWED);
	result = (following == FR_IF_CARRIED ? exec_carrying : exec_now)(exec, file, argv, envp);
	saved = errno;
	fr_shared_bequeath(false);
	errno = saved;
	return result;
}

FR_HOOKED int execve(const char *path, char *const argv[], char *const envp[])
{
	return exec_named(FR_NEXT(execve), true, path, argv, envp);
}

FR_HOOKED int execvpe(const char *file, char *const argv[], char *const envp[])
{
	return exec_named(FR_NEXT(execvpe), strchr(file, '/'), file, argv, envp);
}

FR_HOOKED int execveat(int dir, const char *path, char *const argv[], char *const envp[], int flags)
{
	struct before before = step_aside();

	return failed(before, FR_NEXT(execveat)(dir, path, argv, envp, flags));
}

FR_HOOKED int fexecve(int fd, char *const argv[], char *const envp[])
{
	struct before before = step_aside();

	return failed(before, FR_NEXT(fexecve)(fd, argv, envp));
}

FR_HOOKED int execv(const char *path, char *const argv[])
{
	return execve(path, argv, environ);
}

FR_HOOKED int execvp(const char *file, char *const argv[])
{
	return execvpe(file, argv, environ);
}

static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
		     bool has_environment)
{
	size_t count = 1;
	va_list again;

	va_copy(again, rest);
	for (const char *word = first; word; word = va_arg(again, const char *))
		count++;
	va_end(again);
	{
		char *argv[count];

		argv[0] = (char *)first;
		for (size_t i = 1; i < count; i++)
			argv[i] = va_arg(rest, char *);
		return exec(path, argv, has_environment ? va_arg(rest, char *const *) : environ);
	}
}

#define HOOK(name, exec, has_environment)                                     \
	FR_HOOKED int name(const char *path, const char *first, ...)          \
	{                                                                     \
		va_list rest;                                                 \
		int result;                                                   \
                                                                              \
		va_start(rest, first);                                        \
		result = exec_list(exec, path, first, rest, has_environment); \
		va_end(rest);                                                 \
		return result;                                                \
	}

HOOK(execl, execve, false)
HOOK(execle, execve, true)
HOOK(execlp, execvpe, false)
