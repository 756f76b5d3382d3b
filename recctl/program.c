/* recctl/program.c - see program.h. */
#include "recctl/program.h"

#include "recctl/report.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* As many as the kernel follows. */
#define SCRIPTS_MAX 4
#if defined(__x86_64__)
#define OUR_MACHINE EM_X86_64
#else
#define OUR_MACHINE EM_AARCH64
#endif

static bool find(const char *name, char path[PATH_MAX])
{
	const char *variable = getenv("PATH");
	char *list = must(strdup(variable ? variable : "/bin:/usr/bin")), *rest = list;
	bool found = strchr(name, '/');
	struct stat status;

	snprintf(path, PATH_MAX, "%s", name);
	for (const char *dir; !found && (dir = strsep(&rest, ":"));) {
		snprintf(path, PATH_MAX, "%s/%s", *dir ? dir : ".", name);
		found = access(path, X_OK) == 0 && stat(path, &status) == 0 &&
			S_ISREG(status.st_mode);
	}
	free(list);
	return found;
}

static const char *privilege_obstacle(const char *path, const struct stat *status)
{
	struct statvfs mount;

	if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
	    (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
		return NULL;
	if (((status->st_mode & S_ISUID) && status->st_uid != getuid()) ||
	    ((status->st_mode & S_ISGID) && status->st_gid != getgid()))
		return "it is set-uid or set-gid, so the loader ignores LD_PRELOAD";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "it has file capabilities, so the loader ignores LD_PRELOAD";
	return NULL;
}

static const char *format_obstacle(int fd)
{
	Elf *elf = elf_version(EV_CURRENT) != EV_NONE ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	const char *obstacle = NULL;
	GElf_Ehdr header;
	GElf_Phdr segment;

	if (elf && gelf_getehdr(elf, &header)) {
		obstacle = "it is linked statically, so no library can be preloaded";
		for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
			if (segment.p_type == PT_INTERP)
				obstacle = NULL;
		if (header.e_machine != OUR_MACHINE || header.e_ident[EI_CLASS] != ELFCLASS64)
			obstacle = "it is built for another kind of processor than flightrec is";
	}
	elf_end(elf);
	return obstacle;
}

const char *program_obstacle(const char *name)
{
	const char *obstacle = NULL;
	char path[PATH_MAX], start[256];
	bool script = find(name, path);

	for (int depth = 0; script && depth <= SCRIPTS_MAX; depth++) {
		struct stat status;
		ssize_t got;
		int fd;

		if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
			return NULL;
		fd = open(path, O_RDONLY | O_CLOEXEC);
		got = fd < 0 ? 0 : read(fd, start, sizeof(start) - 1);
		start[got > 0 ? got : 0] = '\0';
		script = sscanf(start, "#!%255s", path) == 1;
		if (!script && !(obstacle = privilege_obstacle(path, &status)) && fd >= 0)
			obstacle = format_obstacle(fd);
		if (fd >= 0)
			close(fd);
	}
	return obstacle;
}
