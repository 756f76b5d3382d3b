/* storage/say.c - see say.h. */
#include "storage/say.h"

#include "storage/signals.h"
#include "storage/text.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

void fr_shared_say(const char *text)
{
	char room[PATH_MAX + 256];
	struct fr_text line = fr_text_in(room, sizeof(room));
	int saved = errno;
	sigset_t before;

	fr_text_add(&line, "flightrec: ");
	fr_text_add(&line, text);
	for (size_t i = 0; i < line.length; i++)
		if ((unsigned char)room[i] < ' ')
			room[i] = '?';
	room[line.length] = '\n';
	fr_signals_block(&before);
	if (write(STDERR_FILENO, room, line.length + 1) < 0 && (errno == EPIPE || errno == EFBIG)) {
		uint64_t raised = UINT64_C(1) << ((errno == EPIPE ? SIGPIPE : SIGXFSZ) - 1);

		syscall(SYS_rt_sigtimedwait, &raised, NULL, &(struct timespec){ 0 },
			sizeof(raised));
	}
	fr_signals_restore(&before);
	errno = saved;
}

void fr_shared_say_of(const char *program, const char *what, const char *cause)
{
	char room[PATH_MAX];
	struct fr_text line = fr_text_in(room, sizeof(room));

	fr_text_add(&line, program);
	fr_text_add(&line, " ");
	fr_text_add(&line, what);
	fr_text_add(&line, ": ");
	fr_text_add(&line, cause);
	fr_shared_say(room);
}
