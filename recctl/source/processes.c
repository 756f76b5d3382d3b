/* recctl/source/processes.c - see processes.h. */
#include "recctl/source/processes.h"

#include "recctl/output/put.h"

#include <stdlib.h>
#include <unistd.h>

struct search {
	pid_t only;
	struct fr_bytes *processes;
};

static void add(const struct search *search, pid_t pid, const struct fr_found *found, int dir)
{
	const struct process *all = (const struct process *)search->processes->data;
	struct process process = { pid, *found, owner_of(dir) };

	if (!found->known || !found->alive || (search->only && pid != search->only))
		return;
	for (size_t i = 0; i < search->processes->size / sizeof(*all); i++)
		if (!strcmp(all[i].found.identity.id, found->identity.id))
			return;
	put_bytes(search->processes, &process, sizeof(process));
}

/* A process in a container means its own paths. One that called chroot means ours. */
static void reach(char path[PATH_MAX], pid_t pid, const char *id, bool arenas)
{
	char *inside = new_text("/proc/%d/root%s", pid, path);

	for (int i = 0; i < 2 && strlen(inside) < PATH_MAX; i++) {
		const char *candidate = i ? inside : path;
		int top = arenas ? -1 : open(candidate, O_PATH | O_DIRECTORY | O_CLOEXEC);
		int dir = arenas ? fr_shadow_open(candidate, id, 0) : fr_home_open(top, id);

		fr_close(top);
		fr_close(dir);
		if (dir >= 0) {
			memmove(path, candidate, strlen(candidate) + 1);
			break;
		}
	}
	free(inside);
}

/* `path` is the directory of a mapped file named "live". */
static void try_mapping(const struct search *search, pid_t pid, int root, const char *path)
{
	const char *id = strrchr(path, '/') + 1;
	struct fr_found found;

	for (int i = 0; i < 2 && fr_is_id(id); i++) {
		int dir = i ? fr_open_dir_at(root, path + 1)
			    : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (dir < 0)
			continue;
		fr_survey_one(dir, id, FR_HOME, &found);
		reach(found.identity.repository, pid, id, false);
		reach(found.identity.arenas, pid, id, true);
		add(search, pid, &found, dir);
		close(dir);
	}
}

static void read_maps(const struct search *search, pid_t pid)
{
	static const char ending[] = "/live\n";
	char name[64], *line = NULL;
	size_t room = 0;
	ssize_t length;
	FILE *maps;
	int root;

	snprintf(name, sizeof(name), "/proc/%d/maps", pid);
	maps = fopen(name, "re");
	if (!maps)
		return;
	snprintf(name, sizeof(name), "/proc/%d/root", pid);
	root = open(name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	while ((length = getline(&line, &room, maps)) > 0) {
		char *end = line + length - FR_MIN((size_t)length, strlen(ending));

		if (strcmp(end, ending) != 0 || !strstr(line, " ---s "))
			continue;
		*end = '\0';
		if (strchr(line, '/'))
			try_mapping(search, pid, root, strchr(line, '/'));
	}
	fr_close(root);
	free(line);
	fclose(maps);
}

static void visit_shadow(void *context, const struct fr_found *found, int parent, int dir)
{
	(void)parent;
	add(context, found->identity.pid, found, dir);
}

static int by_id(const void *a, const void *b)
{
	return strcmp(((const struct process *)a)->found.identity.id,
		      ((const struct process *)b)->found.identity.id);
}

void processes_find(pid_t pid, struct fr_bytes *processes)
{
	struct search search = { pid, processes };
	int proc = pid ? -1 : open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct fr_listing listing;
	const char *name;

	if (pid)
		read_maps(&search, pid);
	for (fr_listing_open(&listing, proc); (name = fr_listing_next(&listing));)
		if (*name >= '1' && *name <= '9')
			read_maps(&search, (pid_t)strtol(name, NULL, 10));
	fr_close(proc);
	if (!pid || !processes->size)
		fr_survey_shadows(FR_DEFAULT_ARENAS, visit_shadow, &search);
	if (processes->size)
		qsort(processes->data, processes->size / sizeof(struct process),
		      sizeof(struct process), by_id);
}
