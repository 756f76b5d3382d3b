/* recctl/output/target.c - see target.h. */
#include "recctl/output/target.h"

#include "recctl/output/terminal.h"
#include "recctl/report.h"
#include "repository/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Here for the signal handler, so signals are blocked while it takes a name. */
static struct fr_whole_file pending = { .fd = -1 };

/* Also after an exit() in mid-work, such as for want of memory. */
__attribute__((destructor)) static void remove_temporary(void)
{
	fr_whole_file_unlink(&pending);
}

static void remove_and_die(int number)
{
	remove_temporary();
	raise(number);
}

/* Not exit(): this may be within a write to a stream, which that would flush again. */
static _Noreturn void leave(int status)
{
	remove_temporary();
	_exit(status);
}

static int fail(const struct target *target)
{
	if (errno == EPIPE && target->is_stdout)
		leave(STATUS_OK);
	return report(STATUS_FAILED, "cannot write %s: %s", target->name, strerror(errno));
}

static sigset_t block_signals(void)
{
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	return before;
}

static void remove_at_signals(void)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGTERM };
	struct sigaction action = { .sa_handler = remove_and_die, .sa_flags = (int)SA_RESETHAND };
	struct sigaction old;

	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < sizeof(fatal) / sizeof(*fatal); i++)
		if (!sigaction(fatal[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaction(fatal[i], &action, NULL);
}

/* Returns its descriptor, or -1 with errno. */
static int open_pending(const char *path)
{
	sigset_t before = block_signals();
	int err = fr_whole_file_open(&pending, path, false);

	if (*pending.temporary)
		remove_at_signals();
	sigprocmask(SIG_SETMASK, &before, NULL);
	errno = -err;
	return pending.fd;
}

/* Returns 0, or -1 with errno. */
static int commit_pending(void)
{
	sigset_t before = block_signals();
	int err = fr_whole_file_commit(&pending);

	sigprocmask(SIG_SETMASK, &before, NULL);
	errno = -err;
	return err ? -1 : 0;
}

static bool is_stdout(const struct stat *file)
{
	struct stat out;

	return !fstat(STDOUT_FILENO, &out) && out.st_dev == file->st_dev &&
	       out.st_ino == file->st_ino && !S_ISCHR(out.st_mode);
}

int target_open_text(struct target *target, const char *name)
{
	struct stat file;
	bool exists = !stat(name, &file);

	*target = (struct target){ .name = name };
	if (!*name)
		return report(STATUS_USAGE, "the name of the output file is empty");
	if (!strcmp(name, "-") || (exists && is_stdout(&file))) {
		target->name = "standard output";
		target->is_stdout = true;
		target->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (exists && !S_ISREG(file.st_mode)) {
		target->fd = open(name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	} else {
		/* A symbolic link stays one: it is the file behind it that is replaced. */
		target->path = exists ? realpath(name, NULL) : strdup(name);
		target->fd = target->path ? open_pending(target->path) : -1;
	}
	if (target->fd < 0)
		return fail(target);
	target->open = true;
	if (!target->is_stdout)
		progress_is_for_file();
	return STATUS_OK;
}

int target_open(struct target *target, const char *name)
{
	int status = target_open_text(target, name);

	if (status || !isatty(target->fd))
		return status;
	report(0, "%s is a terminal, which cannot show this output", target->name);
	return hint(STATUS_USAGE, "redirect it, or name a file with -o");
}

int target_write(struct target *target, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = TEMP_FAILURE_RETRY(
			write(target->fd, (const char *)data + done, size - done));

		if (written < 0)
			return fail(target);
		done += (size_t)written;
	}
	return STATUS_OK;
}

static ssize_t write_or_exit(void *target, const char *data, size_t size)
{
	int status = target_write(target, data, size);

	if (status)
		leave(status);
	return (ssize_t)size;
}

FILE *target_stream(struct target *target)
{
	if (!target->stream) {
		target->stream = must(fopencookie(
			target, "w", (cookie_io_functions_t){ .write = write_or_exit }));
		setvbuf(target->stream, NULL, _IONBF, 0);
	}
	return target->stream;
}

int target_commit(struct target *target)
{
	target->open = false;
	return (target->path ? commit_pending() : close(target->fd)) ? fail(target) : STATUS_OK;
}

void target_close(struct target *target)
{
	if (target->stream)
		fclose(target->stream);
	if (target->open && target->path)
		fr_whole_file_close(&pending);
	else if (target->open)
		close(target->fd);
	free(target->path);
	*target = (struct target){ 0 };
}
