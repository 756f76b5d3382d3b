/* profiler/system/mappings.c - see mappings.h. */
#include "profiler/system/mappings.h"

#include "profiler/system/files.h"

#include <stdlib.h>
#include <string.h>

static bool is_file(const char *name)
{
	/* What the kernel calls anonymous memory, shared or not, that it keeps behind a path. */
	static const char *const disguises[] = { "//", "/dev/zero", "/SYSV", "/anon_hugepage" };

	for (size_t i = 0; i < FR_COUNT(disguises); i++)
		if (!strncmp(name, disguises[i], strlen(disguises[i])))
			return false;
	return *name == '/';
}

/* The index of the first mapping that ends above the address. */
static size_t search(const struct fr_mappings *list, uint64_t address)
{
	size_t low = 0, high;
	const struct fr_mapping *all = fr_mappings_all(list, &high);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (all[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

const struct fr_mapping *fr_mappings_find(const struct fr_mappings *list, uint64_t address)
{
	size_t count, at = search(list, address);
	const struct fr_mapping *all = fr_mappings_all(list, &count);

	return at < count && all[at].start <= address ? &all[at] : NULL;
}

/* A file's mappings mostly come in a row, so they share the copy of its name. */
static uint32_t keep_path(struct fr_mappings *list, const char *name)
{
	struct fr_bytes *paths = &list->paths;
	size_t size = strlen(name) + 1;

	if (!is_file(name) || paths->size > UINT32_MAX / 2)
		return 0;
	if (!paths->size)
		fr_bytes_append(paths, "", 1);
	if ((paths->size <= size || memcmp(paths->data + paths->size - size, name, size) != 0) &&
	    !fr_bytes_append(paths, name, size))
		return 0;
	return (uint32_t)(paths->size - size);
}

void fr_mappings_add(struct fr_mappings *list, struct fr_mapping mapping, const char *name)
{
	size_t count, first = search(list, mapping.start), after = first, made = 0;
	struct fr_mapping pieces[3], *all;

	if (mapping.end <= mapping.start || !fr_bytes_room(&list->sorted, sizeof(pieces)))
		return;
	all = fr_mappings_all(list, &count);
	while (after < count && all[after].start < mapping.end)
		after++;
	if (first < after && all[first].start < mapping.start) {
		pieces[made] = all[first];
		pieces[made++].end = mapping.start;
	}
	mapping.path = keep_path(list, name);
	pieces[made++] = mapping;
	if (first < after && all[after - 1].end > mapping.end) {
		pieces[made] = all[after - 1];
		pieces[made].offset += mapping.end - pieces[made].start;
		pieces[made++].start = mapping.end;
	}
	if (first + made != after)
		memmove(all + first + made, all + after, (count - after) * sizeof(*all));
	memcpy(all + first, pieces, made * sizeof(*all));
	list->sorted.size = (first + made + count - after) * sizeof(*all);
}

/* START-END PERMISSIONS OFFSET DEVICE INODE NAME */
static void add_line(struct fr_mappings *list, char *line)
{
	char *range = fr_next_word(&line), *permissions = fr_next_word(&line);
	struct fr_mapping mapping = { .start = strtoull(range, &range, 16) };

	mapping.end = *range ? strtoull(range + 1, NULL, 16) : 0;
	mapping.executable = strchr(permissions, 'x');
	mapping.offset = strtoull(fr_next_word(&line), NULL, 16);
	fr_next_word(&line);
	fr_next_word(&line);
	fr_mappings_add(list, mapping, fr_unescape(line + strspn(line, " "), "\n"));
}

bool fr_mappings_read(struct fr_mappings *list)
{
	struct fr_lines lines;

	/* The process's own file is empty once the main thread has ended. */
	if (!fr_lines_open(&lines, "../thread-self/maps"))
		return false;
	fr_bytes_clear(&list->sorted);
	fr_bytes_clear(&list->paths);
	for (char *line; (line = fr_lines_next(&lines));)
		add_line(list, line);
	fr_lines_close(&lines);
	return true;
}

void fr_mappings_free(struct fr_mappings *list)
{
	fr_bytes_free(&list->sorted);
	fr_bytes_free(&list->paths);
}
