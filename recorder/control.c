/* recorder/control.c - see recorder.h. The control thread: serves protocol.h to the owner and to
 * root, ends temporary settings, and once a second makes sure that the recording can still be
 * found.
 *
 * No client is ever waited for: one that says nothing is dropped, and a reply is sent once.
 */
#include "checkpoint/registry.h"
#include "recorder/park.h"
#include "recorder/protocol.h"
#include "recorder/service.h"
#include "recorder/threads.h"
#include "storage/error.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLIENTS_MAX 32
#define CLIENT_PATIENCE (2 * FR_SECOND)
/* Short enough for recctl to read the arena itself and still answer within two seconds. */
#define SEAL_PATIENCE FR_SECOND
#define SETTLE_PATIENCE (2 * FR_SECOND)
#define CHECK_EVERY FR_SECOND

enum {
	WAKE,
	LISTENER,
	FIRST_CLIENT
};

struct server {
	struct fr_recorder *recorder;
	uid_t first_owner; /* before any drop of privileges */
	struct pollfd fds[FIRST_CLIENT + CLIENTS_MAX];
	int64_t deadlines[FIRST_CLIENT + CLIENTS_MAX];
	nfds_t count;
};

static int listen_in(int dir)
{
	struct sockaddr_un address = fr_control_address(dir);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), err;

	if (fd < 0)
		return -errno;
	/* On Linux the file gets the socket's own mode, so it is never open to others. */
	fchmod(fd, 0600);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(fd, 128) == 0)
		return fd;
	err = -errno;
	close(fd);
	return err;
}

static bool has_socket(const struct fr_folder *folder)
{
	return fr_exists_at(folder->dirs[FR_HOME], FR_CONTROL_FILE) ||
	       fr_exists_at(folder->dirs[FR_SHADOW], FR_CONTROL_FILE);
}

int fr_control_listen(struct fr_recorder *recorder)
{
	struct fr_folder folder = fr_site_folder(&recorder->site);
	int fd = -ENOENT;

	/* The shadow serves where the home is missing, or its file system has no sockets. */
	for (int place = FR_HOME; place >= FR_SHADOW && fd < 0; place--) {
		if (folder.dirs[place] < 0)
			continue;
		unlinkat(folder.dirs[place], FR_CONTROL_FILE, 0);
		fd = listen_in(folder.dirs[place]);
	}
	fr_folder_close(&folder);
	if (fd < 0)
		return fd;
	fr_close(recorder->listener);
	recorder->listener = fd;
	return 0;
}

void fr_control_close(struct fr_recorder *recorder)
{
	struct fr_folder folder = fr_site_folder(&recorder->site);

	for (int place = 0; place < FR_PLACES; place++)
		if (folder.dirs[place] >= 0)
			unlinkat(folder.dirs[place], FR_CONTROL_FILE, 0);
	fr_folder_close(&folder);
	fr_close(recorder->listener);
	fr_close(recorder->control_wake);
}

static void put_back_files(struct fr_recorder *recorder)
{
	struct fr_site *site = &recorder->site;
	struct fr_folder folder = fr_site_folder(site);
	bool listening = recorder->listener >= 0 && has_socket(&folder);

	for (int place = 0; place < FR_PLACES; place++) {
		bool wanted = place == FR_HOME ? !site->identity.memory_only
					       : site->proofs[place] != NULL;

		if (!wanted || fr_exists_at(folder.dirs[place], fr_state_names[FR_LIVE]) ||
		    fr_site_repair(site, (enum fr_place)place))
			continue;
		if (!site->errors[place])
			fr_problem(0, place == FR_HOME ? "files of the recording were removed; "
							 "earlier chunks may be missing"
						       : "the arena's file was removed; a kill "
							 "would lose the last events");
		fr_post(&recorder->keeper_box, FR_POST_WAKE);
	}
	fr_folder_close(&folder);
	if (!listening)
		fr_control_listen(recorder);
}

static int seal(struct fr_recorder *recorder, bool settle, FILE *out)
{
	uint64_t last;
	int err = fr_loop_seal(recorder, SEAL_PATIENCE, &last);

	if (!err && settle &&
	    (err = fr_errand_run(&recorder->settle, &recorder->keeper_box,
				 fr_now() + SETTLE_PATIENCE)))
		fr_fail_errno(err, "the process cannot update the index");
	fprintf(out, "%ju\n", (uintmax_t)last);
	return err;
}

static int change(struct fr_recorder *recorder, const char *text, bool temporary, FILE *out)
{
	struct fr_term term = { FR_FOR_GOOD, 0 };
	int err = temporary ? fr_request_parse_term(&text, fr_now(), &term) : 0;

	if (!err)
		err = fr_service_configure(recorder, text, term);
	fr_registry_describe_idle_rules(out);
	return err;
}

static int perform(struct fr_recorder *recorder, char *request, size_t size, FILE *out)
{
	const char *argument;
	int verb = fr_request_parse(request, size, &argument);

	switch (verb) {
	case FR_VERB_STATUS:
		fr_status_write(recorder, out);
		return 0;
	case FR_VERB_FLUSH:
		fr_profiling_settle(recorder);
		verb = fr_errand_run(&recorder->flush, &fr_recorder_postbox,
				     fr_now() + SEAL_PATIENCE);
		fprintf(out, "%ju\n", (uintmax_t)atomic_load(&recorder->spool.sealed));
		return verb ? fr_fail_errno(verb, "the latest events cannot be stored") : 0;
	case FR_VERB_SEAL:
	case FR_VERB_INDEX:
		return seal(recorder, verb == FR_VERB_INDEX, out);
	case FR_VERB_SET:
	case FR_VERB_LEND:
		return change(recorder, argument, verb == FR_VERB_LEND, out);
	default:
		return verb;
	}
}

static int check_peer(const struct server *server, int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	    (peer.uid == 0 || peer.uid == server->first_owner || peer.uid == geteuid()))
		return 0;
	return fr_fail(-EPERM, "only the process's owner and root may control it");
}

static void answer(struct server *server, int fd)
{
	char request[FR_REQUEST_MAX + 2], code[16], *text = NULL;
	ssize_t got = recv(fd, request, FR_REQUEST_MAX + 1, MSG_DONTWAIT);
	struct iovec parts[2] = { { code, 0 } };
	size_t size = 0;
	FILE *out = got > 0 ? open_memstream(&text, &size) : NULL;
	int err;

	if (!out)
		return;
	err = check_peer(server, fd);
	if (!err)
		err = perform(server->recorder, request, (size_t)got, out);
	if (fclose(out) != 0 || !text)
		err = fr_fail_errno(-ENOMEM, "the process cannot answer");
	parts[0].iov_len = (size_t)snprintf(code, sizeof(code), "%d\n", -err);
	parts[1] = err ? (struct iovec){ (void *)frec_error(), strlen(frec_error()) }
		       : (struct iovec){ text, FR_MIN(size, FR_REPLY_MAX - sizeof(code)) };
	sendmsg(fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 },
		MSG_DONTWAIT | MSG_NOSIGNAL);
	free(text);
}

static void drop_client(struct server *server, nfds_t index)
{
	close(server->fds[index].fd);
	server->count--;
	memmove(server->fds + index, server->fds + index + 1,
		(server->count - index) * sizeof(*server->fds));
	memmove(server->deadlines + index, server->deadlines + index + 1,
		(server->count - index) * sizeof(*server->deadlines));
}

static void accept_client(struct server *server)
{
	int fd = accept4(server->fds[LISTENER].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0) {
		/* Out of descriptors or memory, the listener stays readable. */
		if (errno != EAGAIN)
			fr_sleep(50 * FR_MILLISECOND);
		return;
	}
	if (server->count == FR_COUNT(server->fds))
		drop_client(server, FIRST_CLIENT);
	server->fds[server->count] = (struct pollfd){ .fd = fd, .events = POLLIN };
	server->deadlines[server->count++] = fr_now() + CLIENT_PATIENCE;
}

static void serve_clients(struct server *server)
{
	int64_t now = fr_now();

	for (nfds_t i = FIRST_CLIENT; i < server->count;) {
		short events = server->fds[i].revents;

		/* One that has hung up has stopped waiting, and has told its user so. */
		if ((events & (POLLIN | POLLHUP)) == POLLIN)
			answer(server, server->fds[i].fd);
		if (events || now >= server->deadlines[i])
			drop_client(server, i);
		else
			i++;
	}
	if (server->fds[LISTENER].revents)
		accept_client(server);
}

void *fr_control_run(void *argument)
{
	struct fr_recorder *recorder = argument;
	struct server server = { .recorder = recorder,
				 .first_owner = geteuid(),
				 .count = FIRST_CLIENT };
	int64_t next_check = fr_now() + CHECK_EVERY;

	atomic_store(&recorder->tids[FR_CONTROL_THREAD], gettid());
	fr_thread_introduce("frec-control");
	server.fds[WAKE] = (struct pollfd){ .fd = recorder->control_wake, .events = POLLIN };
	while (!atomic_load(&recorder->control_must_end)) {
		int64_t wait;

		fr_park_point();
		wait = next_check - fr_now();
		if (wait <= 0) {
			if (!atomic_load(&recorder->crashing))
				put_back_files(recorder);
			next_check = fr_now() + CHECK_EVERY;
			continue;
		}
		if (!atomic_load(&recorder->crashing)) {
			int64_t to_expiry = fr_service_expire_loans(recorder) - fr_now();

			wait = FR_MIN(wait, FR_MAX(to_expiry, 0));
		}
		server.fds[LISTENER] =
			(struct pollfd){ .fd = recorder->listener, .events = POLLIN };
		if (poll(server.fds, server.count, (int)(wait / FR_MILLISECOND) + 1) >= 0)
			serve_clients(&server);
		else if (errno != EINTR)
			fr_sleep(50 * FR_MILLISECOND);
		/* In a shared table the host may have closed it, which must not make us spin. */
		if (server.fds[WAKE].revents)
			server.fds[WAKE] = (struct pollfd){ .fd = -1 };
	}
	while (server.count > FIRST_CLIENT)
		drop_client(&server, FIRST_CLIENT);
	return NULL;
}
