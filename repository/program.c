/* repository/program.c - see program.h. */
#include "repository/program.h"

#include "repository/io.h"
#include "storage/text.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define LINK_IT "link it with libflightrec and call frec_start()"
/* As many as the kernel follows. */
#define SCRIPTS_MAX 4
#if defined(__x86_64__)
#define OUR_MACHINE EM_X86_64
#else
#define OUR_MACHINE EM_AARCH64
#endif

static bool find(const char *name, char path[PATH_MAX])
{
	const char *variable = getenv("PATH"), *dir = variable ? variable : "/bin:/usr/bin";
	struct stat status;

	for (;; dir += strcspn(dir, ":") + 1) {
		struct fr_text text = fr_text_in(path, PATH_MAX);
		size_t length = strchr(name, '/') ? 0 : strcspn(dir, ":");

		fr_text_add_bytes(&text, dir, length);
		fr_text_add(&text, length ? "/" : "");
		fr_text_add(&text, name);
		if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
			return true;
		if (strchr(name, '/') || !dir[length])
			return false;
	}
}

static const char *privilege_obstacle(const char *path, const struct stat *status)
{
	struct statvfs mount;

	if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
	    (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
		return NULL;
	if (((status->st_mode & S_ISUID) && status->st_uid != getuid()) ||
	    ((status->st_mode & S_ISGID) && status->st_gid != getgid()))
		return "it is set-uid or set-gid, so the loader ignores LD_PRELOAD; put recctl "
		       "run after it if it is a launcher, or else " LINK_IT;
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "it has file capabilities, so the loader ignores LD_PRELOAD; " LINK_IT;
	return NULL;
}

static const char *format_obstacle(int fd, const Elf64_Ehdr *header)
{
	Elf64_Phdr segment;

	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return NULL;
	if (header->e_machine != OUR_MACHINE || header->e_ident[EI_CLASS] != ELFCLASS64)
		return "it is built for another kind of processor than flightrec is";
	for (uint64_t i = 0; i < header->e_phnum; i++)
		if (fr_read_at(fd, &segment, sizeof(segment),
			       header->e_phoff + i * sizeof(segment)) != sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return NULL;
	return "it is linked statically, so no library can be preloaded; " LINK_IT;
}

/* If it is a script, `path` becomes its interpreter's; else empty. */
static const char *look_at(char path[PATH_MAX])
{
	union {
		char text[256];
		Elf64_Ehdr header;
	} start = { "" };
	const char *obstacle = NULL, *word;
	struct fr_text next;
	struct stat status;
	bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode), is_script;
	int fd = is_file ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	fr_read_at(fd, start.text, sizeof(start.text) - 1, 0);
	is_script = !strncmp(start.text, "#!", 2);
	if (is_file && !is_script && !(obstacle = privilege_obstacle(path, &status)))
		obstacle = format_obstacle(fd, &start.header);
	fr_close(fd);
	word = start.text + 2 + strspn(start.text + 2, " \t");
	next = fr_text_in(path, PATH_MAX);
	fr_text_add_bytes(&next, word, is_script ? strcspn(word, " \t\n") : 0);
	return obstacle;
}

const char *fr_shared_obstacle(const char *name)
{
	const char *obstacle = NULL;
	char path[PATH_MAX];

	if (find(name, path))
		for (int depth = 0; *path && depth <= SCRIPTS_MAX; depth++)
			obstacle = look_at(path);
	return obstacle;
}
