/* recorder/protocol.c - see protocol.h. */
#include "recorder/protocol.h"

#include "storage/error.h"
#include "storage/postbox.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define ERRNO_MAX 4095
#define RING_EVERY_MS 20

static const char *const verbs[FR_VERBS] = { "status", "flush", "seal", "set", "lend" };

int fr_request_parse(char *request, size_t size, const char **argument)
{
	size_t length;

	if (size > FR_REQUEST_MAX)
		return fr_fail(-E2BIG, "the request is longer than %zu bytes", FR_REQUEST_MAX);
	request[size] = '\0';
	if (strlen(request) != size)
		return fr_fail(-EINVAL, "the request is not text");
	length = strcspn(request, " \n");
	*argument = request + length + (length < size);
	for (int verb = 0; verb < FR_VERBS; verb++)
		if (strlen(verbs[verb]) == length && !memcmp(request, verbs[verb], length))
			return verb;
	return fr_fail(-ENOSYS, "this version of flightrec has no request '%.*s'",
		       (int)FR_MIN(length, 40), request);
}

int fr_request_parse_term(const char **argument, int64_t now, struct fr_term *term)
{
	char *middle, *end;
	uint64_t span = strtoull(*argument, &middle, 10);

	term->borrower = strtoull(middle, &end, 10);
	if (end == middle || span > FR_LOAN_LONGEST)
		return fr_fail(-EINVAL, "a temporary change needs a time of at most a year");
	term->until = now + (int64_t)span;
	*argument = end;
	return 0;
}

int fr_reply_parse(char *reply, size_t size, const char **text)
{
	char *end;
	long code;

	reply[size] = '\0';
	code = strtol(reply, &end, 10);
	*text = "the process's reply makes no sense";
	if (end == reply || *end != '\n' || code < 0 || code > ERRNO_MAX)
		return -EPROTO;
	*text = end + 1;
	return (int)-code;
}

struct sockaddr_un fr_control_address(int dir)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path),
		 "/proc/thread-self/fd/%d/" FR_CONTROL_FILE, dir);
	return address;
}

/* Through a descriptor for the socket itself, so that no link in its place is followed. */
static int connect_to(int fd, int dir)
{
	int file = openat(dir, FR_CONTROL_FILE, O_PATH | O_NOFOLLOW | O_CLOEXEC), err = 0;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct stat status;

	if (file < 0)
		return -errno;
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/thread-self/fd/%d", file);
	if (fstat(file, &status) != 0 || !S_ISSOCK(status.st_mode) || status.st_nlink > 1)
		err = -ENOTSOCK;
	else if (connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0)
		err = -errno;
	close(file);
	return err;
}

static void await_reply(int fd, const struct fr_folder *folder, int64_t deadline)
{
	int arena = fr_folder_open_arena(folder, O_RDONLY), wait = 1;

	do {
		fr_postbox_ring(arena);
		wait = FR_MIN(2 * wait, RING_EVERY_MS);
	} while (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, wait) <= 0 && fr_now() < deadline);
	fr_close(arena);
}

int fr_control_ask(const struct fr_folder *folder, enum fr_verb verb, const char *argument,
		   int64_t patience, char *reply, const char **text)
{
	struct timeval limit = { patience / FR_SECOND, patience % FR_SECOND / FR_MICROSECOND };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), err = -ENOENT;
	int length = snprintf(reply, FR_REPLY_MAX, "%s %s", verbs[verb], argument);
	ssize_t got = -1;

	*text = NULL;
	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	for (int place = FR_HOME; place >= FR_SHADOW && err && err != -EAGAIN; place--)
		if (folder->dirs[place] >= 0)
			err = connect_to(fd, folder->dirs[place]);
	if (!err && send(fd, reply, FR_MIN((size_t)length, FR_REPLY_MAX), MSG_NOSIGNAL) >= 0) {
		await_reply(fd, folder, fr_now() + patience);
		got = recv(fd, reply, FR_REPLY_MAX, MSG_DONTWAIT);
	}
	if (!err && got <= 0)
		err = got ? -errno : -ECONNRESET;
	close(fd);
	if (err)
		return err == -EAGAIN ? -ETIMEDOUT : err;
	return fr_reply_parse(reply, (size_t)got, text);
}
