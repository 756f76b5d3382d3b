/* recctl/commands/run.c - recctl run: becomes a program, with the preload library in it.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/command.h"
#include "recctl/output/put.h"
#include "recorder/settings.h"
#include "repository/program.h"
#include "storage/error.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBRARY "libflightrec-preload.so"
/* As a shell has them, so that they are not taken for the program's own 1 and 2. */
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

/* A wrapper may change the directory, so relative paths are given again in full. */
static int anchor(struct fr_settings *settings, struct fr_expansion *expansion)
{
	bool dir = *settings->texts[FR_KEY_DIR] && *settings->texts[FR_KEY_DIR] != '/';
	bool arena = *settings->texts[FR_KEY_ARENA] && *settings->texts[FR_KEY_ARENA] != '/';
	int err = fr_settings_complete(settings);

	if (!err && dir)
		fr_settings_add_pair(&expansion->pairs, "dir", settings->texts[FR_KEY_DIR]);
	if (!err && arena)
		fr_settings_add_pair(&expansion->pairs, "arena", settings->texts[FR_KEY_ARENA]);
	return err;
}

/* Config files are read here, once: a descendant may lack the rights or the directory for it. */
static const char *gather_settings(const struct call *call, struct fr_expansion *expansion)
{
	struct fr_settings *settings = must(malloc(sizeof(*settings)));
	int err;

	fr_settings_init(settings);
	err = fr_settings_expand(settings, "cpu=10ms", false, expansion);
	if (!err && (err = fr_settings_expand(settings, getenv("FLIGHTREC"), false, expansion)))
		fr_fail(err, "in the environment variable FLIGHTREC: %s", frec_error());
	for (const char *const *more = call_flags(call, "settings"); *more && !err; more++)
		err = fr_settings_expand(settings, *more, false, expansion);
	if (!err)
		err = anchor(settings, expansion);
	free(settings);
	return err ? NULL : fr_expansion_text(expansion);
}

static int export_settings(const struct call *call)
{
	struct fr_expansion expansion = { 0 };
	const char *text = gather_settings(call, &expansion);

	if (text && setenv("FLIGHTREC", text, true) != 0)
		out_of_memory();
	fr_bytes_free(&expansion.pairs);
	if (text)
		return STATUS_OK;
	report(0, "%s", frec_error());
	return hint(STATUS_USAGE, "'recctl help set' lists the settings");
}

/* In the build tree, or as far from this program as the installation put it. */
static char *find_library(void)
{
	static const char *const places[] = { "../.libs", BIN_TO_LIB };
	char *self = realpath("/proc/self/exe", NULL), *found = NULL, path[2 * PATH_MAX];

	for (size_t i = 0; i < FR_COUNT(places) && self && !found; i++) {
		snprintf(path, sizeof(path), "%.*s/%s/" LIBRARY, (int)(strrchr(self, '/') - self),
			 self, places[i]);
		found = realpath(path, NULL);
	}
	free(self);
	return found;
}

static void prepend(const char *variable, const char *first)
{
	const char *rest = getenv(variable);
	char *both = new_text("%s%s%s", first, rest && *rest ? ":" : "", rest ? rest : "");

	if (setenv(variable, both, true) != 0)
		out_of_memory();
	free(both);
}

static int export_library(void)
{
	char *library = find_library();
	int status = STATUS_OK;

	if (!library)
		return report(STATUS_FAILED, LIBRARY
			      " is not where it was installed, at " BIN_TO_LIB " from recctl");
	if (strpbrk(library, ":;")) {
		status = report(STATUS_FAILED, "the loader cannot take %s, which has : or ; in it",
				library);
	} else if (strchr(library, ' ')) {
		/* LD_PRELOAD is split at spaces, but the search path is not. */
		*strrchr(library, '/') = '\0';
		prepend("LD_LIBRARY_PATH", library);
		prepend("LD_PRELOAD", LIBRARY);
	} else {
		/* Ahead of any allocator, whose malloc() would hide ours. */
		prepend("LD_PRELOAD", library);
	}
	free(library);
	/* A program that has defaults of its own for these hides the library's. */
	prepend("ASAN_OPTIONS", FR_ASAN_OPTIONS);
	prepend("TSAN_OPTIONS", FR_TSAN_OPTIONS);
	/* The command is the first, even below another that is recorded. */
	unsetenv(FR_FIRST_PID_VARIABLE);
	return status;
}

static int run(const struct call *call)
{
	const char *name = call->operands[0], *obstacle;
	int status = export_settings(call), err;

	if (status)
		return status;
	obstacle = fr_shared_obstacle(name);
	if (obstacle)
		return report(STATUS_FAILED, "%s cannot be recorded: %s", name, obstacle);
	status = export_library();
	if (status)
		return status;
	execvp(name, call->operands);
	err = errno;
	return report(err == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, "cannot run %s: %s",
		      name, strerror(err));
}

const struct command run_command = {
	.name = "run",
	.operands = "[--] COMMAND [ARGUMENT]...",
	.operands_min = 1,
	.operands_max = INT_MAX,
	.wraps = true,
	.purpose = "Run a program as it is, with recording and CPU sampling on",
	.details =
		"The program takes recctl's place, so pid, signals and exit status are its own.\n"
		"What it forks and starts records too. The settings are cpu=10ms, then those in\n"
		"FLIGHTREC, then these; 'recctl help set' lists them all.\n",
	.examples = "  recctl run -- redis-server\n"
		    "  recctl run -s heap=on,locks=1ms -s dir=/var/tmp/rec -- nginx\n"
		    "  recctl run -s config=/etc/app/flightrec.conf -- ./app\n"
		    "  recctl run -s skip=sh -- ./start.sh\n",
	.flags = { { .name = "settings",
		     .letter = 's',
		     .value = "KEY=VALUE,...",
		     .help = "settings for the recording",
		     .repeats = true } },
	.run = run,
};
