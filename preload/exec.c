/* preload/exec.c - ends the recording before an exec, and begins another if that fails. Inside
 * glibc these functions do not call each other by name, so each has a hook.
 *
 * Threads: any.
 * Signals: safe, also in the child of a vfork().
 */
#include "preload/next.h"
#include "recorder/hosted.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

FR_DECLARE_NEXT(execve);
FR_DECLARE_NEXT(execvpe);
FR_DECLARE_NEXT(execveat);
FR_DECLARE_NEXT(fexecve);

static int failed(bool aside, int result)
{
	if (aside)
		fr_shared_come_back();
	return result;
}

/* Shells try each directory of the PATH in turn. */
static bool step_aside_for(const char *path)
{
	return access(path, F_OK) == 0 && fr_shared_step_aside(FR_FOR_EXEC);
}

FR_HOOKED int execve(const char *path, char *const argv[], char *const envp[])
{
	bool aside = step_aside_for(path);

	return failed(aside, FR_NEXT(execve)(path, argv, envp));
}

FR_HOOKED int execvpe(const char *file, char *const argv[], char *const envp[])
{
	bool aside = strchr(file, '/') ? step_aside_for(file) : fr_shared_step_aside(FR_FOR_EXEC);

	return failed(aside, FR_NEXT(execvpe)(file, argv, envp));
}

FR_HOOKED int execveat(int dir, const char *path, char *const argv[], char *const envp[], int flags)
{
	bool aside = fr_shared_step_aside(FR_FOR_EXEC);

	return failed(aside, FR_NEXT(execveat)(dir, path, argv, envp, flags));
}

FR_HOOKED int fexecve(int fd, char *const argv[], char *const envp[])
{
	bool aside = fr_shared_step_aside(FR_FOR_EXEC);

	return failed(aside, FR_NEXT(fexecve)(fd, argv, envp));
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
