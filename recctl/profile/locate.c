/* recctl/profile/locate.c - see locate.h. */
#include "recctl/profile/locate.h"

#include "recctl/output/put.h"
#include "storage/text.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_DIR "/usr/lib/debug"

struct search {
	const char *build_id;
	locate_fn *offer;
	void *context;
	bool found;
	bool satisfied;
	char refused[PATH_MAX];
};

void spell_build_id(const void *bytes, size_t size, char hex[2 * BUILD_ID_MAX + 1])
{
	struct fr_text text = fr_text_in(hex, 2 * BUILD_ID_MAX + 1);

	fr_text_add_hex(&text, bytes, FR_MIN(size, BUILD_ID_MAX));
}

void build_id_of(Elf *elf, char hex[2 * BUILD_ID_MAX + 1])
{
	const void *bytes = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	spell_build_id(bytes, (size_t)FR_MAX(size, 0), hex);
}

/* A recording may name any path, and to open a device or a pipe can have effects, or block. */
static Elf *open_elf(const char *path)
{
	struct stat about;
	Elf *elf;
	int fd;

	if (stat(path, &about) || !S_ISREG(about.st_mode) || !about.st_size)
		return NULL;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (fd < 0)
		return NULL;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD))) {
		elf_end(elf);
		elf = NULL;
	}
	close(fd);
	return elf;
}

static __attribute__((format(printf, 2, 3))) void try(struct search *search, const char *format,
						      ...)
{
	char path[PATH_MAX], id[2 * BUILD_ID_MAX + 1];
	va_list arguments;
	Elf *elf;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	elf = search->satisfied ? NULL : open_elf(path);
	if (!elf)
		return;
	build_id_of(elf, id);
	if (!strcmp(id, search->build_id)) {
		search->found = true;
		search->satisfied = search->offer(search->context, elf);
		return;
	}
	memcpy(search->refused, path, strlen(path) + 1);
	elf_end(elf);
}

static void note_file(struct locator *locator, const char *path)
{
	char id[2 * BUILD_ID_MAX + 1];
	Elf *elf = open_elf(path);

	if (!elf)
		return;
	build_id_of(elf, id);
	elf_end(elf);
	*(size_t *)element_at(&locator->ids, names_number(&locator->paths, path, strlen(path) + 1),
			      sizeof(size_t)) = names_number(&locator->known_ids, id, strlen(id));
}

/* Files come from a build or an unpacked package under any name, so all are looked at, once. */
static void survey(struct locator *locator)
{
	FTS *tree;

	if (locator->surveyed || !locator->dirs || !*locator->dirs)
		return;
	locator->surveyed = true;
	tree = fts_open((char *const *)locator->dirs,
			FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);
	if (!tree)
		return;
	for (const FTSENT *entry; (entry = fts_read(tree));)
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			note_file(locator, entry->fts_path);
	fts_close(tree);
}

static bool is_named_after(const char *path, const char *name)
{
	const char *base = basename(path);

	return !strncmp(base, name, strlen(name)) &&
	       (!base[strlen(name)] || !strcmp(base + strlen(name), ".debug"));
}

void locate(struct locator *locator, const char *build_id, const char *path, locate_fn *offer,
	    void *context)
{
	struct search search = { .build_id = build_id, .offer = offer, .context = context };
	size_t length = strlen(build_id), wanted;
	const char *name = basename(path);

	if (length < 4 || build_id[strspn(build_id, "0123456789abcdef")])
		return;
	try(&search, "%s", path);
	try(&search, "%s.debug", path);
	try(&search, "%.*s.debug/%s.debug", (int)(name - path), path, name);
	for (const char *const *dir = locator->dirs; dir && *dir; dir++)
		try(&search, "%s/.build-id/%.2s/%s.debug", *dir, build_id, build_id + 2);
	try(&search, SYSTEM_DIR "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
	try(&search, SYSTEM_DIR "%s.debug", path);
	if (!search.satisfied)
		survey(locator);
	wanted = names_number(&locator->known_ids, build_id, length);
	for (size_t i = 0; i < locator->paths.count; i++) {
		const char *other = names_text(&locator->paths, i).bytes;

		if (((const size_t *)locator->ids.data)[i] == wanted || is_named_after(other, name))
			try(&search, "%s", other);
	}
	/* Nobody misses the recorder's own lines. */
	if (!search.found && *search.refused && strncmp(name, "libflightrec", 12) != 0) {
		report(0, "'%s' is not used for names or lines: the recorded build is %s",
		       search.refused, build_id);
		if (!locator->hinted)
			hint(0, "--debug-dir names a folder with that build or its debug file");
		locator->hinted = true;
	}
}

void locator_free(struct locator *locator)
{
	names_free(&locator->paths);
	names_free(&locator->known_ids);
	fr_bytes_free(&locator->ids);
}
