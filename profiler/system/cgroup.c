/* profiler/system/cgroup.c - see cgroup.h. */
#include "profiler/system/cgroup.h"

#include "profiler/system/files.h"
#include "storage/clock.h"
#include "storage/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define NO_LIMIT UINT64_MAX
/* Version 1 spells "none" as the greatest number of whole pages. */
#define LIMIT_MAX (UINT64_C(1) << 62)

static bool is_listed(const char *list, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = list; (at = strstr(at, word)); at++)
		if ((at == list || at[-1] == ',') && (!at[length] || at[length] == ','))
			return true;
	return false;
}

/* Finds our cgroup among the lines ID:CONTROLLERS:PATH. Version 2 lists no controllers, and has
 * those that no other line claims. */
static bool find_own(const char *name, char path[PATH_MAX], bool *unified)
{
	struct fr_lines lines;

	*path = '\0';
	*unified = true;
	if (!fr_lines_open(&lines, "../thread-self/cgroup"))
		return false;
	for (char *line; *unified && (line = fr_lines_next(&lines));) {
		const char *controllers;

		strsep(&line, ":");
		controllers = strsep(&line, ":");
		if (line && (!*controllers || is_listed(controllers, name))) {
			snprintf(path, PATH_MAX, "%s", line);
			*unified = !*controllers;
		}
	}
	fr_lines_close(&lines);
	return *path;
}

/* What follows the root in the path: "" or "/a/b". NULL if the path is not below it. A container
 * without a cgroup namespace has the host's path, and only its own part mounted. */
static char *below(const char *root, char *path)
{
	size_t length = strcmp(root, "/") != 0 ? strlen(root) : 0;

	if (strncmp(root, path, length) != 0 || (path[length] && path[length] != '/') ||
	    !strncmp(path + length, "/..", 3))
		return NULL;
	return path + length + !strcmp(path + length, "/");
}

/* ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS. A later mount may hide an earlier
 * one, so the last that fits is taken. */
static void consider_mount(struct fr_controller *controller, const char *name, char *own,
			   char *line)
{
	char *tail = strstr(line, " - "), *root, *point;
	int fd;

	if (!tail)
		return;
	tail += strlen(" - ");
	if (strcmp(fr_next_word(&tail), controller->unified ? "cgroup2" : "cgroup") != 0)
		return;
	fr_next_word(&tail);
	if (!controller->unified && !is_listed(tail, name))
		return;
	for (int i = 0; i < 3; i++)
		fr_next_word(&line);
	root = fr_unescape(fr_next_word(&line), " \t\n\\");
	point = fr_unescape(fr_next_word(&line), " \t\n\\");
	if (!below(root, own) || (fd = open(point, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		return;
	fr_let_go(&controller->mount);
	controller->mount = fd;
	snprintf(controller->root, sizeof(controller->root), "%s", root);
}

static void find_mount(struct fr_controller *controller, const char *name)
{
	struct fr_lines lines;
	char own[PATH_MAX];

	controller->mount = controller->figures = -1;
	controller->identity = 0;
	if (!find_own(name, own, &controller->unified) ||
	    !fr_lines_open(&lines, "../thread-self/mountinfo"))
		return;
	for (char *line; (line = fr_lines_next(&lines));)
		consider_mount(controller, name, own, line);
	fr_lines_close(&lines);
}

struct level {
	const struct fr_controller *controller;
	const char *path; /* "" or "/a/b" */
	char text[2048];
};

static int open_in(const struct level *level, const char *file)
{
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), ".%s/%s", level->path, file);
	return openat(level->controller->mount, path, O_RDONLY | O_CLOEXEC);
}

static char *read_in(struct level *level, const char *file)
{
	int fd = open_in(level, file);

	fr_reread(fd, level->text, sizeof(level->text));
	fr_let_go(&fd);
	return level->text;
}

/* "max" and -1 mean none. */
static uint64_t parse_limit(const char *text)
{
	uint64_t limit = strtoull(text, NULL, 10);

	return limit && limit < LIMIT_MAX ? limit : NO_LIMIT;
}

/* These two give 0 for a level that lacks the controller. */
static uint64_t memory_limit(struct level *level)
{
	bool unified = level->controller->unified;
	uint64_t hard, high;

	if (!*read_in(level, unified ? "memory.max" : "memory.limit_in_bytes"))
		return 0;
	hard = parse_limit(level->text);
	/* Above this one the kernel reclaims and throttles, so it binds too. */
	high = unified ? parse_limit(read_in(level, "memory.high")) : NO_LIMIT;
	return FR_MIN(hard, high);
}

/* In millionths of a processor. */
static uint64_t cpu_limit(struct level *level)
{
	bool unified = level->controller->unified;
	char *rest = read_in(level, unified ? "cpu.max" : "cpu.cfs_quota_us");
	uint64_t quota;

	if (!*rest)
		return 0;
	quota = parse_limit(fr_next_word(&rest));
	if (quota == NO_LIMIT)
		return NO_LIMIT;
	rest = unified ? rest : read_in(level, "cpu.cfs_period_us");
	return quota * 1000000 / parse_limit(rest);
}

/* Opens `file` at the level that binds. Returns that level's limit. */
static uint64_t choose_level(struct fr_controller *controller, const char *name,
			     uint64_t (*limit_of)(struct level *), const char *file)
{
	struct level level = { .controller = controller };
	char own[PATH_MAX], *path, *slash;
	uint64_t least = 0;
	struct stat status;
	bool unified;

	fr_let_go(&controller->figures);
	if (controller->mount < 0 || !find_own(name, own, &unified) ||
	    !(level.path = path = below(controller->root, own)))
		return NO_LIMIT;
	do {
		uint64_t limit = limit_of(&level);

		if (limit && (!least || limit < least)) {
			least = limit;
			fr_let_go(&controller->figures);
			controller->figures = open_in(&level, file);
		}
		if ((slash = strrchr(path, '/')))
			*slash = '\0';
	} while (slash);
	controller->identity = fstat(controller->figures, &status) ? 0 : status.st_ino;
	return least ? least : NO_LIMIT;
}

static void survey_memory(struct fr_cgroup *cgroup)
{
	struct fr_controller *memory = &cgroup->memory;
	const char *usage = memory->unified ? "memory.current" : "memory.usage_in_bytes";
	uint64_t limit = choose_level(memory, "memory", memory_limit, usage), above = 0;
	struct level top = { .controller = memory, .path = "" };

	/* Version 1 also tells of the ancestors that a container cannot see. The true root has
	 * none, and is the only one with this file. */
	if (!memory->unified && memory->figures >= 0 && !*read_in(&top, "cgroup.sane_behavior"))
		above = fr_number_of(read_in(&top, "memory.stat"), "hierarchical_memory_limit ");
	if (above && above < FR_MIN(limit, LIMIT_MAX))
		limit = above;
	cgroup->memory_limit = limit == NO_LIMIT ? 0 : limit;
}

static void read_throttling(struct fr_cgroup *cgroup)
{
	char text[1024];

	if (!*fr_reread(cgroup->cpu.figures, text, sizeof(text)))
		return;
	cgroup->throttled_periods = fr_number_of(text, "nr_throttled ");
	cgroup->throttled_ns = cgroup->cpu.unified
				       ? fr_number_of(text, "throttled_usec ") * FR_MICROSECOND
				       : fr_number_of(text, "throttled_time ");
}

void fr_cgroup_survey(struct fr_cgroup *cgroup)
{
	uint64_t before = cgroup->cpu.identity;

	survey_memory(cgroup);
	cgroup->has_quota = choose_level(&cgroup->cpu, "cpu", cpu_limit, "cpu.stat") != NO_LIMIT;
	/* Another cgroup's totals say nothing of the time before. */
	if (cgroup->cpu.identity != before)
		read_throttling(cgroup);
}

void fr_cgroup_open(struct fr_cgroup *cgroup)
{
	cgroup->throttled_periods = cgroup->throttled_ns = 0;
	find_mount(&cgroup->memory, "memory");
	find_mount(&cgroup->cpu, "cpu");
	fr_cgroup_survey(cgroup);
}

bool fr_cgroup_read(struct fr_cgroup *cgroup, struct fr_cgroup_figures *out)
{
	uint64_t periods = cgroup->throttled_periods, ns = cgroup->throttled_ns;
	char text[32];

	if (cgroup->has_quota)
		read_throttling(cgroup);
	out->throttled_periods = FR_MAX(cgroup->throttled_periods, periods) - periods;
	out->throttled_ns = FR_MAX(cgroup->throttled_ns, ns) - ns;
	out->memory_used =
		strtoull(fr_reread(cgroup->memory.figures, text, sizeof(text)), NULL, 10);
	/* Then the limit may have been raised. */
	if (cgroup->memory_limit && out->memory_used > cgroup->memory_limit)
		survey_memory(cgroup);
	out->memory_limit = cgroup->memory_limit;
	return cgroup->memory.figures >= 0 || cgroup->cpu.figures >= 0;
}

void fr_cgroup_close(struct fr_cgroup *cgroup)
{
	fr_let_go(&cgroup->memory.mount);
	fr_let_go(&cgroup->memory.figures);
	fr_let_go(&cgroup->cpu.mount);
	fr_let_go(&cgroup->cpu.figures);
}
