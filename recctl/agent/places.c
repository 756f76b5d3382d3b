/* recctl/agent/places.c - see places.h. */
#include "recctl/agent/places.h"

#include "recctl/agent/journal.h"
#include "recctl/output/put.h"
#include "recctl/source/processes.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#define REST_FACTOR 5000
#define REST_SHORTEST (2 * FR_SECOND)
#define SEARCH_LONGEST (300 * FR_SECOND)

int64_t rest_after(int64_t cpu_time, int64_t longest)
{
	int64_t rest = (fr_clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_time) * REST_FACTOR;

	return FR_MIN(FR_MAX(rest, REST_SHORTEST), longest);
}

static bool is_directory(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

static bool is_path(const char *source)
{
	return strpbrk(source, "/*?[") || is_directory(source);
}

static pid_t pid_of(const char *source)
{
	return is_path(source) ? 0 : scope_parse_pid(source);
}

int places_check(const char *source)
{
	struct scope scope;

	if (!*source)
		return report(STATUS_USAGE, "a SOURCE is empty");
	if (scope_names_file(source))
		return report(STATUS_USAGE, "%s is a file, not a repository or a process", source);
	if (!pid_of(source))
		return STATUS_OK;
	if (scope_open_repository(source, &scope, NULL, NULL))
		return STATUS_FAILED;
	scope_close(&scope);
	return STATUS_OK;
}

static int64_t claimant_of(const struct place *place)
{
	return place->claimed ? (int64_t)place->scope.owner.uid : -1;
}

/* Takes the scope over. Returns the place if it is new, or has news. */
static struct place *adopt(struct places *places, struct place found)
{
	struct place **link = &places->first, *place;
	bool moved;

	while ((place = *link) && (strcmp(place->scope.path, found.scope.path) != 0 ||
				   strcmp(place->scope.only, found.scope.only) != 0 ||
				   claimant_of(place) != claimant_of(&found)))
		link = &place->next;
	if (!place)
		return *link = memcpy(must(malloc(sizeof(found))), &found, sizeof(found));
	/* The directory may have been made anew. */
	if (found.scope.repository >= 0) {
		fr_close(place->scope.repository);
		place->scope.repository = found.scope.repository;
	}
	moved = *found.scope.arenas && strcmp(place->scope.arenas, found.scope.arenas) != 0;
	if (moved)
		memcpy(place->scope.arenas, found.scope.arenas, PATH_MAX);
	return moved ? place : NULL;
}

static void remember(struct places *places, const struct place *place)
{
	if (place && places->ledger && !*place->scope.only)
		fr_database_run(&places->ledger->database,
				"INSERT OR REPLACE INTO places VALUES (?, ?, ?, ?, ?)", "ttiit",
				place->source, place->scope.path, claimant_of(place),
				(int64_t)place->scope.owner.gid, place->scope.arenas);
}

static void recall(struct places *places, const char *source)
{
	struct fr_database *database = &places->ledger->database;
	sqlite3_stmt *row = fr_database_run(
		database, "SELECT path, uid, gid, arenas FROM places WHERE source = ?", "t",
		source);

	for (; row; row = fr_database_next(database, row)) {
		const char *path = (const char *)sqlite3_column_text(row, 0);
		struct owner owner = { (uid_t)sqlite3_column_int64(row, 1),
				       (gid_t)sqlite3_column_int64(row, 2) };
		struct place place = { .source = source,
				       .claimed = sqlite3_column_int64(row, 1) >= 0 };

		scope_of_directory(&place.scope, path ? path : "", place.claimed ? &owner : NULL);
		snprintf(place.scope.arenas, PATH_MAX, "%s", sqlite3_column_text(row, 3));
		adopt(places, place);
	}
}

static const char *source_at(const struct plan *plan, size_t index)
{
	return index < plan->source_count ? plan->sources[index] : index ? NULL : "";
}

void places_open(struct places *places, const struct plan *plan, struct ledger *ledger)
{
	const char *source;

	*places = (struct places){ .plan = plan, .ledger = ledger };
	for (size_t i = 0; ledger && (source = source_at(plan, i)); i++)
		recall(places, source);
}

static void drop(struct place **link)
{
	struct place *place = *link;

	*link = place->next;
	scope_close(&place->scope);
	free(place);
}

void places_close(struct places *places)
{
	while (places->first)
		drop(&places->first);
}

static void forget_the_gone(struct places *places)
{
	for (struct place **link = &places->first; *link;) {
		const struct place *place = *link;

		if (place->scope.count || scope_is_repository(&place->scope)) {
			link = &(*link)->next;
			continue;
		}
		if (places->ledger)
			fr_database_run(&places->ledger->database,
					"DELETE FROM places WHERE path = ? AND uid = ?", "ti",
					place->scope.path, claimant_of(place));
		drop(link);
	}
}

/* Returns whether it is a repository. */
static bool try_directory(struct places *places, const char *source, const char *path)
{
	struct place place = { .source = source };
	int err = scope_of_directory(&place.scope, path, NULL);

	if (!err && scope_is_repository(&place.scope)) {
		remember(places, adopt(places, place));
		return true;
	}
	if (err && err != -ENOENT && err != -ENOTDIR)
		report(0, "cannot open '%s': %s", path, strerror(-err));
	scope_close(&place.scope);
	return false;
}

static bool try_pattern(struct places *places, const char *source, const char *pattern)
{
	bool any = false;
	glob_t found;

	if (is_directory(pattern))
		return try_directory(places, source, pattern);
	if (glob(pattern, GLOB_ONLYDIR, NULL, &found))
		return false;
	for (size_t i = 0; i < found.gl_pathc; i++)
		any |= try_directory(places, source, found.gl_pathv[i]);
	globfree(&found);
	return any;
}

static bool path_fits(const char *source, const char *repository)
{
	struct scope scope;

	/* Only for the path, which it makes absolute. */
	scope_of_directory(&scope, source, NULL);
	fr_close(scope.repository);
	return !strcmp(scope.path, repository) || !fnmatch(scope.path, repository, FNM_PATHNAME);
}

/* One with a home in a directory that was named is found there. */
static bool is_meant(const char *source, const struct fr_identity *identity)
{
	if (is_path(source))
		return identity->memory_only && path_fits(source, identity->repository);
	return !*source || (!pid_of(source) && !strcasecmp(source, identity->service));
}

static void add_process(struct places *places, const char *source, const struct process *process)
{
	struct place place = { .source = source };

	place.claimed = !scope_of_process(&place.scope, process, pid_of(source));
	remember(places, adopt(places, place));
}

struct search {
	struct places *places;
	const char *source;
	bool any;
};

static void consider(struct search *search, const struct process *process)
{
	const struct fr_identity *identity = &process->found.identity;
	const struct scope *scope;

	if (!process->found.known || !is_meant(search->source, identity))
		return;
	search->any = true;
	if (!places_find(search->places, identity->id, &scope) || *scope->only)
		add_process(search->places, search->source, process);
}

/* A dead one too: its shadow may be all that tells of its repository. */
static void visit_shadow(void *search, const struct fr_found *found, int parent, int dir)
{
	(void)parent;
	consider(search, &(struct process){ found->identity.pid, *found, owner_of(dir) });
}

static void search_processes(struct search *search, pid_t pid)
{
	struct fr_bytes list = { 0 };
	const struct process *all;

	processes_find(pid, &list);
	all = (const struct process *)list.data;
	for (size_t i = 0; i < list.size / sizeof(*all); i++) {
		if (pid)
			add_process(search->places, search->source, &all[i]);
		else
			consider(search, &all[i]);
	}
	fr_bytes_free(&list);
}

/* Where systemd's services record by default. One that crashes at once leaves no other trace. */
static void try_state_directories(struct places *places, const char *source)
{
	static const char *const tops[] = { "/var/lib", "/var/lib/private" };
	char pattern[PATH_MAX];

	for (size_t i = 0; i < FR_COUNT(tops); i++) {
		snprintf(pattern, sizeof(pattern), "%s/*/flightrec/%s", tops[i],
			 *source ? source : "*");
		try_pattern(places, source, pattern);
	}
}

/* Returns whether it means anything. `widely` finds the processes whose arenas lie elsewhere. */
static bool look_for(struct places *places, const char *source, bool widely)
{
	struct search search = { places, source, false };
	char path[PATH_MAX];

	if (pid_of(source)) {
		if (!places->begun)
			search_processes(&search, pid_of(source));
		return true;
	}
	if (is_path(source))
		search.any = try_pattern(places, source, source);
	else if (!fr_default_dir(*source ? source : "*", path))
		search.any = try_pattern(places, source, path);
	/* Before the shadows: it knows the paths of a container that shares ours. */
	if (widely && !is_path(source)) {
		search_processes(&search, 0);
		try_state_directories(places, source);
	}
	if (!search.any || !is_path(source) || !geteuid())
		fr_survey_shadows(FR_DEFAULT_ARENAS, visit_shadow, &search);
	for (const struct place *place = places->first; place; place = place->next)
		search.any |= place->source == source;
	return search.any;
}

static void report_missing(const struct places *places, const char *source)
{
	const char *until = places->plan->once ? "" : " yet";

	if (!*source)
		report(0, "no process is recording on this host%s", until);
	else if (!is_path(source))
		report(0, "no service named '%s' is recording%s", source, until);
	else
		report(0, "there is no repository at %s%s", source, until);
	if (is_directory(source))
		hint(0, "for the repositories within it, give '%s/*' with the quotes", source);
}

static void note_recovery(void *context, const struct fr_recovered *recovered)
{
	const struct fr_identity *identity = recovered->identity;

	((struct places *)context)->damaged |= recovered->damaged || recovered->err;
	if (recovered->err)
		report(0, "cannot salvage %s in %s: %s", identity->id, identity->repository,
		       strerror(-recovered->err));
	else if (!recovered->empty)
		tell("Salvaged %s of %s (%d): %s%s", identity->id, identity->service, identity->pid,
		     fr_state_names[recovered->state], recovered->damaged ? ", and damaged" : "");
}

static bool has_life(const struct scope *scope)
{
	for (size_t i = 0; i < scope->count; i++)
		if (scope->recordings[i].alive)
			return true;
	return false;
}

void places_release(struct places *places, bool wanted)
{
	for (struct place *place = places->first; place; place = place->next) {
		/* A process may have died between the first idle refresh's salvage and listing. */
		if (place->scope.repository < 0 ||
		    (!strncmp(place->scope.path, "/proc/", strlen("/proc/")) &&
		     (wanted || place->idle < 2)))
			continue;
		close(place->scope.repository);
		place->scope.repository = -1;
		place->released = true;
	}
}

static void open_again(struct place *place)
{
	if (place->claimed)
		owner_become(place->scope.owner);
	place->scope.repository = open(place->scope.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (place->claimed)
		owner_leave();
	place->released = false;
}

void places_refresh(struct places *places)
{
	int64_t began = fr_clock_read(CLOCK_PROCESS_CPUTIME_ID);
	bool widely = fr_now() >= places->next_search;
	const char *source;

	for (struct place *place = places->first; place; place = place->next)
		if (place->released)
			open_again(place);
	if (places->begun)
		forget_the_gone(places);
	places->missing = false;
	for (size_t i = 0; (source = source_at(places->plan, i)); i++) {
		if (look_for(places, source, widely))
			continue;
		places->missing |= *source != '\0';
		report_missing(places, source);
	}
	if (widely)
		places->next_search = fr_now() + 2 * rest_after(began, SEARCH_LONGEST / 2);
	places->begun = true;
	for (struct place *place = places->first; place; place = place->next) {
		if (!place->claimed && place->scope.repository >= 0)
			place->scope.owner = owner_of_repository(place->scope.repository);
		scope_refresh(&place->scope, note_recovery, places);
		place->idle = has_life(&place->scope) ? 0 : place->idle + 1;
	}
}

const struct fr_found *places_find(const struct places *places, const char *id,
				   const struct scope **scope)
{
	for (const struct place *place = places->first; place; place = place->next) {
		const struct fr_found *found = scope_find(&place->scope, id);

		*scope = &place->scope;
		if (found)
			return found;
	}
	return NULL;
}

bool places_are_over(const struct places *places)
{
	const char *source;

	for (size_t i = 0; (source = source_at(places->plan, i)); i++)
		if (!pid_of(source))
			return false;
	for (const struct place *place = places->first; place; place = place->next)
		if (has_life(&place->scope))
			return false;
	return true;
}
