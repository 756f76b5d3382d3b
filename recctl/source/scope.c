/* recctl/source/scope.c - see scope.h. */
#include "recctl/source/scope.h"

#include "recctl/net/s3.h"
#include "recctl/report.h"
#include "recctl/source/processes.h"
#include "repository/dump.h"
#include "repository/index/index.h"
#include "storage/clock.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define RECOVERY_PATIENCE (3 * FR_SECOND)
#define RECORDER_THREAD "frec-recorder\n"
#define RUNS_WITHIN (30 * FR_MILLISECOND)
#define WAKES_WITHIN (1500 * FR_MILLISECOND)

struct fr_found *scope_find(const struct scope *scope, const char *id)
{
	for (size_t i = 0; i < scope->count; i++)
		if (!strcmp(scope->recordings[i].identity.id, id))
			return &scope->recordings[i];
	return NULL;
}

static void list(struct scope *scope, const struct fr_found *found)
{
	if (*scope->only && strcmp(scope->only, found->identity.id) != 0)
		return;
	if (found->foreign) {
		report(0, "%s is left out: a later version of flightrec wrote it",
		       found->path.text);
		return;
	}
	scope->recordings = grown(scope->recordings, scope->count, sizeof(*scope->recordings));
	scope->recordings[scope->count++] = *found;
}

static void visit_home(void *context, const struct fr_found *found, int parent, int dir)
{
	(void)parent;
	(void)dir;
	list(context, found);
}

/* A stranger's shadow may claim any repository. */
static void visit_shadow(void *context, const struct fr_found *found, int parent, int dir)
{
	struct scope *scope = context;
	struct fr_found *listed = scope_find(scope, found->identity.id);

	(void)parent;
	if (listed && found->known) {
		memcpy(listed->identity.arenas, found->identity.arenas, PATH_MAX);
		if (!listed->known)
			*listed = *found;
	} else if (!listed &&
		   (*scope->only || (owner_of(dir).uid == geteuid() &&
				     fr_found_belongs_to(found, scope->repository, scope->path)))) {
		list(scope, found);
	}
}

static int by_id(const void *a, const void *b)
{
	return strcmp(((const struct fr_found *)a)->identity.id,
		      ((const struct fr_found *)b)->identity.id);
}

bool scope_is_repository(const struct scope *scope)
{
	struct fr_listing listing;
	const char *name;
	bool found = false;

	for (fr_listing_open(&listing, scope->repository); (name = fr_listing_next(&listing));)
		found |= fr_is_id(name) || !strcmp(name, FR_INDEX_FILE) ||
			 !strcmp(name, FR_WORKERS_DIR);
	return found;
}

void scope_refresh(struct scope *scope, scope_report_fn *report_to, void *context)
{
	struct fr_recovery recovery = { scope->path,	   *scope->arenas ? scope->arenas : NULL,
					RECOVERY_PATIENCE, report_to,
					context,	   false };

	owner_become(scope->owner);
	/* A process names its repository itself, so one that has no home there is not believed. */
	if (scope->repository >= 0 || !*scope->only) {
		if (fr_recover(scope->repository, &recovery) && scope->repository < 0)
			scope->repository = open(scope->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	free(scope->recordings);
	scope->recordings = NULL;
	scope->count = 0;
	fr_survey_homes(scope->repository, visit_home, scope);
	fr_survey_shadows(FR_DEFAULT_ARENAS, visit_shadow, scope);
	if (*scope->arenas && strcmp(scope->arenas, FR_DEFAULT_ARENAS) != 0)
		fr_survey_shadows(scope->arenas, visit_shadow, scope);
	owner_leave();
	if (scope->count)
		qsort(scope->recordings, scope->count, sizeof(*scope->recordings), by_id);
}

/* Returns 0 or a negative errno. With disk=off a live service's directory may not exist. */
static int use_directory(struct scope *scope, const char *path)
{
	char here[PATH_MAX] = "", *id;
	size_t length;

	if (!realpath(path, scope->path) &&
	    ((*path != '/' && !getcwd(here, sizeof(here))) ||
	     snprintf(scope->path, PATH_MAX, "%s%s%s", here, *here ? "/" : "", path) >= PATH_MAX))
		return -ENAMETOOLONG;
	for (length = strlen(scope->path); length > 1 && scope->path[length - 1] == '/';)
		scope->path[--length] = '\0';
	id = strrchr(scope->path, '/');
	if (id && id > scope->path && fr_is_id(id + 1)) {
		/* One recording's own directory. */
		memcpy(scope->only, id + 1, sizeof(scope->only));
		*id = '\0';
		id = strrchr(scope->path, '/');
		if (id > scope->path && !strcmp(id + 1, FR_WORKERS_DIR))
			*id = '\0';
	}
	scope->repository = open(scope->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (scope->repository < 0)
		return -errno;
	scope->owner = owner_of_repository(scope->repository);
	return 0;
}

static struct scope empty_scope(const char *name)
{
	return (struct scope){ .name = name, .repository = -1, .owner = owner_of(-1) };
}

int scope_of_directory(struct scope *scope, const char *path, const struct owner *claimant)
{
	int err;

	*scope = empty_scope("a repository");
	if (!claimant)
		return use_directory(scope, path);
	owner_become(*claimant);
	err = use_directory(scope, path);
	owner_leave();
	scope->owner = *claimant;
	return err;
}

static bool use_process(struct scope *scope, const struct process *process, bool only)
{
	const struct fr_identity *identity = &process->found.identity;
	int home;

	snprintf(scope->path, sizeof(scope->path), "%s", identity->repository);
	snprintf(scope->arenas, sizeof(scope->arenas), "%s", identity->arenas);
	scope->repository = open(scope->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	home = fr_home_open(scope->repository, identity->id);
	scope->owner = home < 0 ? process->owner : owner_of_repository(scope->repository);
	if (only)
		memcpy(scope->only, identity->id, sizeof(scope->only));
	fr_close(home);
	if (home >= 0)
		return true;
	/* A process may name any path, so without a home there it gets what its user can reach. */
	fr_close(scope->repository);
	owner_become(scope->owner);
	scope->repository = only ? -1 : open(scope->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	owner_leave();
	return false;
}

bool scope_of_process(struct scope *scope, const struct process *process, bool only)
{
	*scope = empty_scope("a process");
	return use_process(scope, process, only);
}

static int point_to_ps(void)
{
	return hint(STATUS_FAILED, "'recctl ps' lists the processes that are recording");
}

static int explain_pid(pid_t pid)
{
	char path[64], name[32] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	file = fopen(path, "re");
	if (!file) {
		report(0, "there is no process %d, and no file of that name", pid);
		return hint(STATUS_FAILED, "for a process that has ended, name its repository");
	}
	if (fgets(name, sizeof(name), file))
		name[strcspn(name, "\n")] = '\0';
	fclose(file);
	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	if (access(path, F_OK) != 0 && errno == EACCES) {
		report(0, "process %d (%s) is another user's, or is not recording", pid, name);
		return hint(STATUS_FAILED, "only its owner and root can reach a recording");
	}
	report(0, "process %d (%s) is not recording", pid, name);
	return point_to_ps();
}

static bool has_recorder_thread(pid_t pid)
{
	char pattern[64], name[32];
	bool found = false;
	glob_t names;

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/comm", pid);
	glob(pattern, GLOB_NOSORT, NULL, &names);
	for (size_t i = 0; i < names.gl_pathc && !found; i++) {
		int fd = open(names.gl_pathv[i], O_RDONLY | O_CLOEXEC);

		found = fr_read_at(fd, name, sizeof(name), 0) == sizeof(RECORDER_THREAD) - 1 &&
			!memcmp(name, RECORDER_THREAD, sizeof(RECORDER_THREAD) - 1);
		fr_close(fd);
	}
	globfree(&names);
	return found;
}

/* A young process has no files yet, and its thread may not even have its name. */
static void find_once_awake(pid_t pid, struct fr_bytes *processes)
{
	int64_t began = fr_now();

	for (processes_find(pid, processes); pid && !processes->size && kill(pid, 0) == 0;
	     processes_find(pid, processes)) {
		if (fr_now() - began > (has_recorder_thread(pid) ? WAKES_WITHIN : RUNS_WITHIN))
			return;
		fr_sleep(10 * FR_MILLISECOND);
	}
}

/* Returns an exit status, or -1 if no live process has that pid or name. */
static int use_live(struct scope *scope, pid_t pid)
{
	const struct process *all, *chosen = NULL;
	struct fr_bytes processes = { 0 };
	int status = -1;

	find_once_awake(pid, &processes);
	all = (const struct process *)processes.data;
	for (size_t i = 0; i < processes.size / sizeof(*all) && status <= 0; i++) {
		const struct fr_identity *identity = &all[i].found.identity;

		if (!pid && strcasecmp(identity->service, scope->name) != 0)
			continue;
		status = STATUS_OK;
		if (!pid && chosen &&
		    strcmp(chosen->found.identity.repository, identity->repository) != 0) {
			report(0, "services named '%s' record in %s and in %s", scope->name,
			       chosen->found.identity.repository, identity->repository);
			status = hint(STATUS_FAILED, "name a directory or a pid instead");
		}
		chosen = &all[i];
	}
	if (chosen && !status)
		use_process(scope, chosen, pid != 0);
	fr_bytes_free(&processes);
	return status;
}

pid_t scope_parse_pid(const char *name)
{
	size_t digits;

	name += strspn(name, " ");
	digits = strspn(name, "0123456789");
	if (digits > 9 || name[digits + strspn(name + digits, " ")])
		return 0;
	return (pid_t)strtol(name, NULL, 10);
}

/* For what is not an existing path. Returns an exit status, or -1 if it has to be searched for. */
static int use_other(struct scope *scope)
{
	const char *name = scope->name + strspn(scope->name, " ");
	pid_t pid = scope_parse_pid(name);
	char path[PATH_MAX];
	int status = pid ? use_live(scope, pid) : -1;

	if (status < 0 && !strchr(name, '/'))
		status = use_live(scope, 0);
	if (status >= 0)
		return status;
	if (!strchr(name, '/') && *name && !fr_default_dir(name, path) &&
	    !use_directory(scope, path))
		return STATUS_OK;
	if (pid)
		return explain_pid(pid);
	use_directory(scope, scope->name);
	return -1;
}

static int explain_nothing(const struct scope *scope)
{
	if (scope->repository >= 0) {
		report(0, "%s is not a flightrec repository", scope->name);
		return hint(STATUS_FAILED,
			    "that is the directory of the 'dir' setting, with %s in it",
			    FR_INDEX_FILE);
	}
	if (access(scope->name, F_OK) == 0) {
		report(0,
		       "%s is a program, not a JFR recording, and no service of that name is "
		       "recording",
		       scope->name);
		return point_to_ps();
	}
	if (strpbrk(scope->name, "/."))
		return report(STATUS_FAILED, "cannot open '%s': %s", scope->name, strerror(ENOENT));
	report(0, "there is no file, directory or recording service named '%s'", scope->name);
	return point_to_ps();
}

/* A service is often asked for from the directory that its program is in. */
static bool is_program(const char *name, const struct stat *status)
{
	int fd = S_ISREG(status->st_mode) && !strchr(name, '/') ? open(name, O_RDONLY | O_CLOEXEC)
								: -1;
	char magic[4] = "";

	if (fd >= 0)
		fr_read_at(fd, magic, sizeof(magic), 0);
	fr_close(fd);
	return !memcmp(magic, "\177ELF", sizeof(magic));
}

bool scope_names_file(const char *name)
{
	struct stat status;

	return !strcmp(name, "-") || is_s3_name(name) ||
	       (!stat(name, &status) && !S_ISDIR(status.st_mode) && !is_program(name, &status));
}

/* A dump outlasts the chunks that it was made of. It is not read with them, since its events would
 * count twice. */
static void point_to_dumps(const struct scope *scope)
{
	int dumps = fr_open_dir_at(scope->repository, FR_DUMPS_DIR);
	char newest[NAME_MAX + 1], id[FR_ID_LENGTH + 1];
	int64_t latest = INT64_MIN;
	struct fr_listing listing;
	struct stat status;
	const char *name;
	size_t count = 0;

	if (dumps < 0)
		return;
	for (fr_listing_open(&listing, dumps); (name = fr_listing_next(&listing));) {
		if (!fr_dump_parse_name(name, id) ||
		    fstatat(dumps, name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		if (!count++ || fr_modified_ns(&status) > latest) {
			latest = fr_modified_ns(&status);
			snprintf(newest, sizeof(newest), "%s", name);
		}
	}
	close(dumps);
	if (!count)
		return;
	report(0, "%s has no recordings left, only %zu dump%s", scope->name, count,
	       count == 1 ? "" : "s");
	hint(0, "name a dump as the source; the newest is %s/" FR_DUMPS_DIR "/%s", scope->path,
	     newest);
}

static int open_scope(const char *name, struct scope *scope, scope_report_fn *report_to,
		      void *context, bool for_events)
{
	struct stat status;
	int err = stat(name, &status) ? -errno : 0, result = STATUS_OK;

	*scope = empty_scope(name);
	if (!err && is_program(name, &status))
		err = -ENOENT;
	scope->is_file = scope_names_file(name);
	if (scope->is_file)
		return STATUS_OK;
	if (!err)
		err = use_directory(scope, name);
	if (err == -ENOENT && *name)
		result = use_other(scope);
	else if (err)
		return report(STATUS_FAILED, "cannot open '%s': %s", name, strerror(-err));
	if (result <= 0) {
		scope_refresh(scope, report_to, context);
		result = scope->count || scope_is_repository(scope) ? STATUS_OK
								    : explain_nothing(scope);
		if (for_events && !scope->count)
			point_to_dumps(scope);
	}
	if (result)
		scope_close(scope);
	return result;
}

int scope_open(const char *name, struct scope *scope, scope_report_fn *report_to, void *context)
{
	return open_scope(name, scope, report_to, context, true);
}

int scope_open_repository(const char *name, struct scope *scope, scope_report_fn *report_to,
			  void *context)
{
	int status = open_scope(name, scope, report_to, context, false);

	if (!status && scope->is_file)
		return report(STATUS_FAILED, "%s is a file, not a repository or a process", name);
	return status;
}

void scope_close(struct scope *scope)
{
	fr_close(scope->repository);
	free(scope->recordings);
	*scope = (struct scope){ .name = scope->name, .repository = -1 };
}

struct fr_folder scope_folder(const struct scope *scope, const struct fr_found *recording)
{
	const struct fr_identity *identity = &recording->identity;

	return (struct fr_folder){ { fr_shadow_open(identity->arenas, identity->id, 0),
				     fr_home_open(scope->repository, identity->id) } };
}

/* Its arena comes a moment before its socket. */
static bool is_setting_up(const struct fr_identity *identity)
{
	return fr_clock_read(CLOCK_BOOTTIME) - identity->start_boot_ns < 2 * WAKES_WITHIN &&
	       has_recorder_thread(identity->pid);
}

int scope_ask(const struct scope *scope, const struct fr_found *recording, enum fr_verb verb,
	      const char *argument, int64_t patience, const char **text)
{
	static char reply[FR_REPLY_MAX + 1];
	int err;

	for (int64_t deadline = fr_now() + FR_MIN(patience, WAKES_WITHIN);;
	     fr_sleep(5 * FR_MILLISECOND)) {
		struct fr_folder folder = scope_folder(scope, recording);

		err = fr_control_ask(&folder, verb, argument, patience, reply, text);
		fr_folder_close(&folder);
		if ((err != -ENOENT && err != -ECONNREFUSED) || fr_now() >= deadline ||
		    !is_setting_up(&recording->identity))
			return err;
	}
}
