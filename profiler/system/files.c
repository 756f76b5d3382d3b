/* profiler/system/files.c - see files.h. */
#include "profiler/system/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool fr_lines_open(struct fr_lines *lines, const char *path)
{
	lines->fd = openat(fr_proc_directory(), path, O_RDONLY | O_CLOEXEC);
	lines->start = lines->end = 0;
	return lines->fd >= 0;
}

char *fr_lines_next(struct fr_lines *lines)
{
	for (;;) {
		char *line = lines->buffer + lines->start;
		size_t left = lines->end - lines->start;
		char *end = memchr(line, '\n', left);
		ssize_t got;

		if (end) {
			*end = '\0';
			lines->start += (size_t)(end + 1 - line);
			return line;
		}
		memmove(lines->buffer, line, left);
		got = read(lines->fd, lines->buffer + left, sizeof(lines->buffer) - 1 - left);
		lines->start = 0;
		lines->end = got > 0 ? left + (size_t)got : 0;
		if (got <= 0) {
			lines->buffer[left] = '\0';
			return left ? lines->buffer : NULL;
		}
	}
}

void fr_lines_close(struct fr_lines *lines)
{
	fr_let_go(&lines->fd);
}

char *fr_reread(int fd, char *room, size_t size)
{
	ssize_t got = fd < 0 ? 0 : pread(fd, room, size - 1, 0);

	room[got > 0 ? got : 0] = '\0';
	return room;
}

char *fr_next_word(char **rest)
{
	char *word = *rest + strspn(*rest, " ");

	*rest = word + strcspn(word, " ");
	if (**rest)
		*(*rest)++ = '\0';
	return word;
}

char *fr_unescape(char *text, const char *characters)
{
	char *out = strchr(text, '\\');

	for (const char *in = out; in && (*out = *in); in++, out++) {
		int code;

		if (*in != '\\' || strspn(in + 1, "01234567") < 3)
			continue;
		code = (in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0');
		if (code % 256 && strchr(characters, code)) {
			*out = (char)code;
			in += 3;
		}
	}
	return text;
}

uint64_t fr_number_of(const char *text, const char *key)
{
	for (const char *at = text; (at = strstr(at, key)); at++)
		if (at == text || at[-1] == '\n')
			return strtoull(at + strlen(key), NULL, 10);
	return 0;
}

int fr_cpus_add_online(struct fr_cpus *cpus)
{
	struct fr_lines lines;

	if (fr_lines_open(&lines, "../stat")) {
		for (char *line; (line = fr_lines_next(&lines)) && !strncmp(line, "cpu", 3);)
			if (strspn(line + 3, "0123456789"))
				CPU_SET_S(strtoul(line + 3, NULL, 10), sizeof(*cpus), cpus->set);
		fr_lines_close(&lines);
	}
	return CPU_COUNT_S(sizeof(*cpus), cpus->set);
}

void fr_let_go(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}
