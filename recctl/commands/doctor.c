/* recctl/commands/doctor.c - recctl doctor: what on this machine would limit recording.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/command.h"
#include "recctl/commands/live.h"
#include "recctl/output/human.h"
#include "storage/clock.h"
#include "storage/error.h"

#include <errno.h>
#include <glob.h>
#include <linux/magic.h>
#include <linux/membarrier.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Only a busy process has a large arena. */
#define ARENAS_WANTED 1
/* logind never cleans up after the users below this. */
#define FIRST_HUMAN_UID 1000

__attribute__((format(printf, 2, 3))) static void say(const char *remedy, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = formatted(format, arguments);
	va_end(arguments);
	live_show(remedy ? "limit" : "ok", text, strlen(text));
	if (remedy)
		live_show("  to mend", remedy, strlen(remedy));
	free(text);
}

static bool first_line(const char *path, char *line, int size)
{
	FILE *file = fopen(path, "re");
	bool found = file && fgets(line, size, file);

	line[found ? strcspn(line, "\n") : 0] = '\0';
	if (file)
		fclose(file);
	return found;
}

static void check_arena_space(const struct fr_settings *settings)
{
	const char *path = settings->texts[FR_KEY_ARENA];
	struct fr_bytes amount = { 0 };
	struct statfs system;
	uint64_t room, arenas;

	if (statfs(path, &system) != 0 || access(path, W_OK) != 0) {
		say("set arena= to a writable directory on tmpfs",
		    "%s cannot be used (%s), so arenas go to the repository's disk", path,
		    strerror(errno));
		return;
	}
	room = system.f_bavail * (uint64_t)system.f_bsize;
	arenas = room / 2 / settings->numbers[FR_KEY_MEMORY];
	put_size(&amount, room);
	say(arenas < ARENAS_WANTED
		    ? "enlarge it (docker run --shm-size=256m), or set arena= or memory="
		    : NULL,
	    "%s has %.*s free: in half of that, room for %ju arenas at their largest", path,
	    (int)amount.size, amount.data, (uintmax_t)arenas);
	if (system.f_type != TMPFS_MAGIC)
		say("set arena= to a directory on tmpfs",
		    "%s is not tmpfs, so emitting threads will wait for page faults after each "
		    "writeback",
		    path);
	fr_bytes_free(&amount);
}

/* systemd's default is yes; the last file to say otherwise wins. */
static bool logind_removes_ipc(void)
{
	char line[256], value[16];
	bool removes = true;
	glob_t files;

	if (access("/run/systemd/system", F_OK) != 0 || geteuid() < FIRST_HUMAN_UID)
		return false;
	if (glob("/etc/systemd/logind.conf{,.d/*.conf}", GLOB_BRACE, NULL, &files) != 0)
		return true;
	for (size_t i = 0; i < files.gl_pathc; i++) {
		FILE *file = fopen(files.gl_pathv[i], "re");

		while (file && fgets(line, sizeof(line), file))
			if (sscanf(line, " RemoveIPC = %15s", value) == 1)
				removes = strchr("yYtT1", *value) || !strcasecmp(value, "on");
		if (file)
			fclose(file);
	}
	globfree(&files);
	return removes;
}

static void check_arena_lifetime(const char *path)
{
	if (strcmp(path, FR_DEFAULT_ARENAS) != 0)
		return;
	if (!access("/.dockerenv", F_OK) || !access("/run/.containerenv", F_OK) ||
	    getenv("KUBERNETES_SERVICE_HOST"))
		say("set arena= to a tmpfs volume that outlives the container",
		    "%s ends with this container, and a kill then costs the events since the last "
		    "flush",
		    path);
	else if (logind_removes_ipc())
		say("run the service as a system user, set RemoveIPC=no in logind.conf, or set "
		    "arena=",
		    "systemd empties this user's part of %s at the last logout", path);
	else
		say(NULL, "nothing is known to empty %s before a reboot", path);
}

static void check_repository(const char *path)
{
	char existing[PATH_MAX];

	snprintf(existing, sizeof(existing), "%s", path);
	while (access(existing, F_OK) != 0 && errno == ENOENT && strrchr(existing, '/') > existing)
		*strrchr(existing, '/') = '\0';
	if (access(existing, W_OK | X_OK) != 0)
		say("set dir= to a directory that the service may write",
		    "the repository cannot be made in %s: %s", existing, strerror(errno));
	else
		say(NULL, "a repository can be written at %s", path);
}

static void check_kernel(void)
{
	long barriers = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);
	char clock[FR_CLOCK_SOURCE_MAX], level[16];

	fr_clock_source(clock);
	if (!strcmp(clock, FR_COUNTER_NAME))
		say(NULL, "the clock source is %s, so events read the counter directly", clock);
	else
		say("if available_clocksource in /sys/devices/system/clocksource/clocksource0 "
		    "lists " FR_COUNTER_NAME ", write that to current_clocksource",
		    "the clock source is %s, so each event calls clock_gettime()",
		    *clock ? clock : "unknown");
	if (barriers < 0 || !(barriers & MEMBARRIER_CMD_PRIVATE_EXPEDITED))
		say("allow membarrier in the seccomp filter",
		    "membarrier() is not available, so each event costs a fence");
	else
		say(NULL, "membarrier() is available");
	if (close_range(UINT_MAX, UINT_MAX, 0) != 0)
		say("use Linux 5.9 or later, and allow close_range in the seccomp filter",
		    "the recorder must share descriptors with its host, which must not close them");
	else
		say(NULL, "the recorder's descriptors can be kept apart from its host's");
	if (!first_line("/proc/sys/kernel/perf_event_paranoid", level, sizeof(level)))
		say("use a kernel with CONFIG_PERF_EVENTS",
		    "perf events are missing; events do not need them");
	else if (strtol(level, NULL, 10) > 2)
		say("sysctl kernel.perf_event_paranoid=2",
		    "perf_event_paranoid is %s, which keeps perf events to root; events do not "
		    "need them",
		    level);
	else
		say(NULL, "perf_event_paranoid is %s, so a process may use perf events on itself",
		    level);
	if (access("/proc/thread-self/fd", F_OK) != 0)
		say("mount /proc",
		    "without /proc there is no control socket, and recctl finds no process");
}

static int run(const struct call *call)
{
	struct fr_settings *settings = must(malloc(sizeof(*settings)));
	int status = STATUS_OK;

	(void)call;
	fr_settings_init(settings);
	snprintf(settings->texts[FR_KEY_SERVICE], PATH_MAX, "SERVICE");
	if (fr_settings_parse(settings, getenv("FLIGHTREC"), false)) {
		status = report(STATUS_FAILED, "in the environment variable FLIGHTREC: %s",
				frec_error());
	} else {
		if (fr_settings_complete(settings))
			say("set dir=", "%s", frec_error());
		else
			check_repository(settings->texts[FR_KEY_DIR]);
		check_arena_space(settings);
		check_arena_lifetime(settings->texts[FR_KEY_ARENA]);
		check_kernel();
	}
	free(settings);
	return status;
}

const struct command doctor_command = {
	.name = "doctor",
	.operands = "",
	.purpose = "Say what on this machine would limit recording, and how to mend it",
	.details = "Run it as the service's user, in its container, and with its FLIGHTREC "
		   "variable.\n",
	.examples = "  recctl doctor\n"
		    "  FLIGHTREC=dir=/var/lib/app/rec,memory=64MiB recctl doctor\n",
	.run = run,
};
