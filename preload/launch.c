/* preload/launch.c - see launch.h. */
#include "preload/launch.h"

#include "preload/next.h"
#include "recorder/settings.h"
#include "repository/program.h"
#include "storage/say.h"
#include "storage/seccomp.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LIBRARY "libflightrec-preload"
#define PRELOAD "LD_PRELOAD"
/* Later, a line on standard error would be one in the service's log. */
#define WATCHED_FOR_SECONDS 10
#define NO_STREAM (-1)

/* Not hooked; but bash has a setenv() of its own, which does not work yet. */
FR_DECLARE_NEXT(setenv);

static struct launch {
	long pid, second, stream, filters;
} launch;

/* As NAME=VALUE, from the environment at load; a service may write its title over that. */
static char *settings, *noted, *library;
static char own_name[NAME_MAX + 1];

static long seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

static long error_stream(void)
{
	struct stat status;

	return fstat(STDERR_FILENO, &status) ? 0 : (long)(status.st_ino & LONG_MAX);
}

static bool is_watched(void)
{
	return seconds() - launch.second <= WATCHED_FOR_SECONDS && error_stream() == launch.stream;
}

static void say(const char *program, const char *cause)
{
	if (is_watched())
		fr_shared_say_of(program, "is not recorded", cause);
}

static char *copy_variable(const char *name, const char *value, size_t length)
{
	char *pair;

	return asprintf(&pair, "%s=%.*s", name, (int)length, value) < 0 ? NULL : pair;
}

static void keep_variables(const char *preloaded)
{
	const char *start = strstr(preloaded, LIBRARY), *value = getenv("FLIGHTREC");

	while (start > preloaded && !strchr(": ", start[-1]))
		start--;
	if (*start == '/')
		library = copy_variable(PRELOAD, start, strcspn(start, ": "));
	settings = copy_variable("FLIGHTREC", value ? value : "", FR_SETTINGS_MAX);
	value = getenv(FR_FIRST_PID_VARIABLE);
	noted = copy_variable(FR_FIRST_PID_VARIABLE, value ? value : "", NAME_MAX);
	snprintf(own_name, sizeof(own_name), "%s", program_invocation_short_name);
}

static void read_note(const char *note)
{
	long *fields[] = { &launch.pid, &launch.second, &launch.stream, &launch.filters };
	char *rest = (char *)note;

	for (size_t i = 0; i < sizeof(fields) / sizeof(*fields); i++)
		*fields[i] = strtol(rest + (*rest == ':'), &rest, 10);
}

static void write_note(void)
{
	char text[96];

	snprintf(text, sizeof(text), "%ld:%ld:%ld:%ld", launch.pid, launch.second, launch.stream,
		 launch.filters);
	FR_NEXT(setenv)(FR_FIRST_PID_VARIABLE, text, true);
}

void fr_launch_failed(const char *cause)
{
	if (launch.pid == getpid() || is_watched())
		fr_shared_say_of(own_name, "is not recorded", cause);
	/* Its children would each say the same. */
	launch.stream = NO_STREAM;
	write_note();
}

enum fr_lineage fr_launch_join(void)
{
	const char *preloaded = secure_getenv(PRELOAD), *note = getenv(FR_FIRST_PID_VARIABLE);
	long filters;

	if (!preloaded || !strstr(preloaded, LIBRARY))
		return FR_LINKED;
	filters = fr_shared_seccomp_filters();
	if (note) {
		read_note(note);
	} else {
		launch = (struct launch){ getpid(), seconds(), error_stream(), filters };
		write_note();
	}
	keep_variables(preloaded);
	/* An exec keeps the pid, so the service behind a wrapper is still the first. */
	if (filters == launch.filters)
		return launch.pid == getpid() ? FR_FIRST : FR_FOLLOWER;
	fr_launch_failed("a seccomp filter of its launcher might kill it for that; put recctl run "
			 "after the launcher");
	return FR_CONFINED;
}

static const char *value_in(const char *pair, const char *name)
{
	size_t length = strlen(name);

	return !strncmp(pair, name, length) && pair[length] == '=' ? pair + length + 1 : NULL;
}

static const char *find(char *const given[], const char *name)
{
	const char *value = NULL;

	for (size_t i = 0; given && given[i] && !value; i++)
		value = value_in(given[i], name);
	return value;
}

static bool is_called(const char *const names[])
{
	while (*names && strcmp(*names, own_name) != 0)
		names++;
	return *names;
}

/* Programs clear the environment of their helpers for good reasons, so only these are followed: the
 * command itself, a known launcher, and a server that starts its next version. */
static bool starts_the_service(const char *name)
{
	static const char *const launchers[] = { "env", "runuser", "setpriv", "su", NULL };

	return launch.pid == getpid() || is_called(launchers) ||
	       (!strcmp(name, own_name) && !fr_shared_is_vforked());
}

/* A crash handler may exec from one, which has no room for paths. */
static bool is_on_signal_stack(void)
{
	stack_t stack;

	return sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK);
}

enum fr_following fr_launch_follow(const char *file, char *const given[])
{
	static const char *const gatekeepers[] = { "sudo", "doas", NULL };
	const char *name = strrchr(file, '/') ? strrchr(file, '/') + 1 : file, *obstacle = NULL;
	const char *preloaded = find(given, PRELOAD);
	bool kept = preloaded && strstr(preloaded, LIBRARY), carry;

	if (!noted || is_on_signal_stack() || !fr_shared_follows_exec(name))
		return FR_NOT_FOLLOWED;
	if (!kept && is_called(gatekeepers)) {
		say(name, "its environment was cleared; put recctl run after sudo or doas");
		return FR_NOT_FOLLOWED;
	}
	/* Whoever removes LD_PRELOAD alone means it; whoever sets it anew has overlooked ours. */
	carry = !kept && library && settings &&
		(find(given, FR_FIRST_PID_VARIABLE) ? preloaded && *preloaded
						    : starts_the_service(name));
	if ((carry || (kept && is_watched())) && (obstacle = fr_shared_obstacle(file)))
		say(name, obstacle);
	if (obstacle || !carry)
		return kept && !obstacle ? FR_FOLLOWED : FR_NOT_FOLLOWED;
	return access(value_in(library, PRELOAD), R_OK) == 0 &&
			       strlen(library) + (preloaded ? strlen(preloaded) : 0) + 2 <=
				       FR_PRELOAD_MAX
		       ? FR_IF_CARRIED
		       : FR_NOT_FOLLOWED;
}

void fr_launch_carry(char *const given[], char *copy[], char preload[FR_PRELOAD_MAX])
{
	const char *others = find(given, PRELOAD);
	char *end = stpcpy(preload, library);

	if (others && *others)
		stpcpy(stpcpy(end, ":"), others);
	for (size_t i = 0; given && given[i]; i++)
		if (!value_in(given[i], PRELOAD))
			*copy++ = given[i];
	*copy++ = preload;
	if (!find(given, "FLIGHTREC"))
		*copy++ = settings;
	if (!find(given, FR_FIRST_PID_VARIABLE))
		*copy++ = noted;
	*copy = NULL;
}
