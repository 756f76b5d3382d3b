/* recctl/output/terminal.c - see terminal.h. */
#include "recctl/output/terminal.h"

#include "recctl/report.h"
#include "storage/clock.h"
#include "storage/memory.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define USUAL_WIDTH 80
#define BAR_AFTER (500 * FR_MILLISECOND)
#define BAR_EVERY (100 * FR_MILLISECOND)
#define BAR_CELLS 20

static int64_t next_draw;
static bool drawn;
static bool for_file;

size_t terminal_width(FILE *stream)
{
	struct winsize size;

	if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0)
		return 0;
	return size.ws_col ? size.ws_col : USUAL_WIDTH;
}

static bool takes_escapes(FILE *stream)
{
	const char *name = getenv("TERM");

	return isatty(fileno(stream)) && !(name && !strcmp(name, "dumb"));
}

bool terminal_has_colour(FILE *stream)
{
	const char *refusal = getenv("NO_COLOR");

	return !(refusal && *refusal) && takes_escapes(stream);
}

/* A pipe may lead to a pager, and a job in the background has no say. */
static bool has_screen(void)
{
	struct stat status;

	return !fstat(STDOUT_FILENO, &status) && !S_ISFIFO(status.st_mode) &&
	       tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void draw(uint64_t done, uint64_t total)
{
	static unsigned turn;
	unsigned percent =
		total ? (unsigned)((double)FR_MIN(done, total) * 100 / (double)total) : 0;
	char cells[BAR_CELLS + 1] = "";

	memset(cells, '.', BAR_CELLS);
	memset(cells, '#', percent * BAR_CELLS / 100);
	if (total) {
		fprintf(stderr, "\rreading [%s] %u%%\033[K", cells, percent);
	} else {
		cells[turn++ % BAR_CELLS] = '#';
		fprintf(stderr, "\rreading [%s]\033[K", cells);
	}
	drawn = true;
}

void progress_show(uint64_t done, uint64_t total)
{
	struct pollfd reader = { .fd = STDOUT_FILENO };
	int64_t now = fr_now();

	if (!next_draw)
		next_draw = now + BAR_AFTER;
	if (now < next_draw)
		return;
	next_draw = now + BAR_EVERY;
	if (!for_file && poll(&reader, 1, 0) > 0 && (reader.revents & POLLERR)) {
		progress_clear();
		_exit(STATUS_OK); /* as in put.c */
	}
	if (takes_escapes(stderr) && has_screen())
		draw(done, total);
}

void progress_is_for_file(void)
{
	for_file = true;
}

void progress_clear(void)
{
	if (drawn)
		fputs("\r\033[K", stderr);
	drawn = false;
	next_draw = 0;
}
