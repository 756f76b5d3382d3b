/* recctl/agent/waiting.c - see waiting.h. */
#include "recctl/agent/waiting.h"

#include "recctl/agent/journal.h"
#include "recctl/net/http.h"
#include "recctl/output/human.h"
#include "storage/error.h"
#include "storage/random.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define BACKOFF_FIRST FR_SECOND
#define BACKOFF_LONGEST (300 * FR_SECOND)

/* A stop is never read, so that it stays to be seen. */
static struct pollfd stops = { -1, POLLIN, 0 }, pauses = { -1, POLLIN, 0 };
static bool paused;

sigset_t stopping_signals(void)
{
	static const int numbers[] = { SIGTERM, SIGINT, SIGHUP };
	struct sigaction old;
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < FR_COUNT(numbers); i++)
		if (numbers[i] == SIGTERM ||
		    (!sigaction(numbers[i], NULL, &old) && old.sa_handler != SIG_IGN))
			sigaddset(&signals, numbers[i]);
	return signals;
}

static int open_signals(const sigset_t *signals)
{
	int fd = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);

	if (fd < 0)
		exit(report(STATUS_FAILED, "cannot wait for signals: %s", strerror(errno)));
	return fd;
}

void waiting_begin(bool pausable)
{
	sigset_t signals = stopping_signals();

	stops.fd = open_signals(&signals);
	http_cancel_on(stops.fd);
	sigemptyset(&signals);
	sigaddset(&signals, SIGNAL_PAUSE);
	sigaddset(&signals, SIGNAL_RESUME);
	if (pausable)
		pauses.fd = open_signals(&signals);
	fr_random_seed();
}

bool is_stopping(void)
{
	return poll(&stops, 1, 0) > 0;
}

bool is_paused(void)
{
	struct signalfd_siginfo info;

	while (pauses.fd >= 0 && read(pauses.fd, &info, sizeof(info)) > 0) {
		if (paused == (info.ssi_signo == SIGNAL_PAUSE))
			continue;
		paused = !paused;
		tell("Profiling is %s", paused ? "paused" : "resumed");
	}
	return paused;
}

struct timespec timespec_until(int64_t deadline)
{
	int64_t left = FR_MAX(deadline - fr_now(), 0);

	return (struct timespec){ left / FR_SECOND, left % FR_SECOND };
}

void wait_until(int64_t deadline)
{
	struct pollfd both[] = { stops, pauses };
	struct timespec left = timespec_until(deadline);

	ppoll(both, FR_COUNT(both), &left, NULL);
}

int64_t random_within(int64_t span)
{
	return span > 0 ? (int64_t)(fr_random() % (uint64_t)span) : 0;
}

bool backoff_fail(struct backoff *backoff, const char *destination, int64_t at_least,
		  bool may_give_up)
{
	int64_t ceiling = FR_MIN(BACKOFF_FIRST << FR_MIN(backoff->failures, 16), BACKOFF_LONGEST);
	/* Jitter on top of the server's wish too, or a whole fleet would come back at once. */
	int64_t wait = FR_MAX(at_least, ceiling / 2) + random_within(ceiling / 2);
	struct fr_bytes text = { 0 };

	backoff->until = fr_now() + wait;
	backoff->failures++;
	if (may_give_up && (backoff->failures >= BACKOFF_TRIES || at_least > BACKOFF_PATIENCE))
		return report(false, "%s: %s; what is left waits for the next run", destination,
			      frec_error());
	put_duration(&text, wait);
	report(0, "%s: %s; trying again in %.*s", destination, frec_error(), (int)text.size,
	       text.data);
	fr_bytes_free(&text);
	return true;
}
