/* recctl/commands/run.c - recctl run: becomes a program, with the preload library in it.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/command.h"
#include "recctl/output/put.h"
#include "recctl/program.h"
#include "recorder/settings.h"
#include "storage/error.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBRARY "libflightrec-preload.so"
/* As a shell has them, so that they are not taken for the program's own 1 and 2. */
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

static void put_path_setting(struct fr_bytes *text, const char *key, const char *path)
{
	put(text, key);
	put(text, "=\"");
	for (; *path; path++) {
		put(text, *path == '"' || *path == '\\' ? "\\" : "");
		put_char(text, *path);
	}
	put_char(text, '"');
}

/* A wrapper may change the directory, so relative paths are given again in full. */
static int check_and_anchor(struct fr_bytes *text)
{
	struct fr_settings *settings = must(malloc(sizeof(*settings)));
	bool relative[] = { [FR_KEY_DIR] = false, [FR_KEY_ARENA] = false };
	int err;

	fr_settings_init(settings);
	put_char(text, '\0');
	text->size--;
	err = fr_settings_parse(settings, (char *)text->data, false);
	for (size_t key = 0; key < FR_COUNT(relative); key++)
		relative[key] = key != FR_KEY_SERVICE && *settings->texts[key] &&
				*settings->texts[key] != '/';
	if (!err)
		err = fr_settings_complete(settings);
	for (size_t key = 0; key < FR_COUNT(relative) && !err; key++)
		if (relative[key])
			put_path_setting(text, key == FR_KEY_DIR ? ",dir" : ",arena",
					 settings->texts[key]);
	put_char(text, '\0');
	free(settings);
	if (!err)
		return STATUS_OK;
	report(0, "%s", frec_error());
	return hint(STATUS_USAGE, "'recctl help set' lists the settings; FLIGHTREC may hold some");
}

static int export_settings(const struct call *call)
{
	const char *inherited = getenv("FLIGHTREC");
	struct fr_bytes text = { 0 };
	int status;

	put(&text, "cpu=10ms,");
	put(&text, inherited ? inherited : "");
	for (const char *const *more = call_flags(call, "settings"); *more; more++) {
		put_char(&text, ',');
		put(&text, *more);
	}
	status = check_and_anchor(&text);
	if (!status && setenv("FLIGHTREC", (char *)text.data, true) != 0)
		out_of_memory();
	fr_bytes_free(&text);
	return status;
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
	char *library = find_library(), pid[16];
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
	snprintf(pid, sizeof(pid), "%d", getpid());
	if (setenv(FR_FIRST_PID_VARIABLE, pid, true) != 0)
		out_of_memory();
	return status;
}

static int run(const struct call *call)
{
	const char *name = call->operands[0], *obstacle;
	int status = export_settings(call), err;

	if (status)
		return status;
	obstacle = program_obstacle(name);
	if (obstacle) {
		report(0, "%s cannot be recorded: %s", name, obstacle);
		return hint(STATUS_FAILED,
			    "link it with libflightrec and call frec_start() instead");
	}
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
		"Its forked workers record too. The settings are cpu=10ms, then those in "
		"FLIGHTREC,\n"
		"then these; 'recctl help set' lists them all.\n",
	.examples = "  recctl run -- redis-server\n"
		    "  recctl run -s heap=on,locks=1ms -s dir=/var/tmp/rec -- nginx\n"
		    "  recctl run -s children=all,skip=sh -- ./start.sh\n",
	.flags = { { .name = "settings",
		     .letter = 's',
		     .value = "KEY=VALUE,...",
		     .help = "settings for the recording",
		     .repeats = true } },
	.run = run,
};
