/* recorder/control.c - see control.h. */
#include "recorder/control.h"

#include "checkpoint/registry.h"
#include "recorder/protocol.h"
#include "recorder/service.h"
#include "storage/error.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLIENT_PATIENCE (2 * FR_SECOND)
/* While a client is connected, and where none can wake the thread. */
#define LOOK_SOON (10 * FR_MILLISECOND)
#define LOOK_UNWOKEN (100 * FR_MILLISECOND)

enum {
	LISTENER,
	FIRST_CLIENT
};

static int listen_in(int dir)
{
	struct sockaddr_un address = fr_control_address(dir);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), err = 0;
	struct stat status;

	if (fd < 0)
		return -errno;
	/* On Linux the file gets the socket's own mode, so it is never open to others. */
	fchmod(fd, 0600);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) != 0 || listen(fd, 128) != 0)
		err = -errno;
	/* Under gVisor, one on a mount of the host's looks like a link, which clients refuse. */
	else if (fstatat(dir, FR_CONTROL_FILE, &status, 0) == 0 && status.st_nlink > 1)
		err = -EMLINK;
	if (!err)
		return fd;
	unlinkat(dir, FR_CONTROL_FILE, 0);
	close(fd);
	return err;
}

static bool has_socket(const struct fr_folder *folder)
{
	return fr_exists_at(folder->dirs[FR_HOME], FR_CONTROL_FILE) ||
	       fr_exists_at(folder->dirs[FR_SHADOW], FR_CONTROL_FILE);
}

/* Without a socket recctl reads the arena instead, and this is tried again. */
static void listen_anew(struct fr_control *control, const struct fr_folder *folder)
{
	int fd = -ENOENT;

	/* The shadow serves where the home is missing, or its file system has no sockets. */
	for (int place = FR_HOME; place >= FR_SHADOW && fd < 0; place--) {
		if (folder->dirs[place] < 0)
			continue;
		unlinkat(folder->dirs[place], FR_CONTROL_FILE, 0);
		fd = listen_in(folder->dirs[place]);
	}
	if (fd < 0)
		return;
	fr_close(control->fds[LISTENER].fd);
	control->fds[LISTENER].fd = fd;
}

void fr_control_open(struct fr_control *control, struct fr_recorder *recorder,
		     struct fr_control_calls calls)
{
	struct fr_folder folder = fr_site_folder(&recorder->site);
	int arena = fr_folder_open_arena(&folder, O_RDWR);

	*control = (struct fr_control){ .recorder = recorder,
					.calls = calls,
					.first_owner = geteuid(),
					.can_be_woken = fr_postbox_share_bell(arena),
					.fds = { { .fd = -1, .events = POLLIN } },
					.count = FIRST_CLIENT };
	listen_anew(control, &folder);
	fr_close(arena);
	fr_folder_close(&folder);
}

static void drop_client(struct fr_control *control, nfds_t index)
{
	close(control->fds[index].fd);
	control->count--;
	memmove(control->fds + index, control->fds + index + 1,
		(control->count - index) * sizeof(*control->fds));
	memmove(control->deadlines + index, control->deadlines + index + 1,
		(control->count - index) * sizeof(*control->deadlines));
}

void fr_control_close(struct fr_control *control)
{
	while (control->count > FIRST_CLIENT)
		drop_client(control, FIRST_CLIENT);
	fr_close(control->fds[LISTENER].fd);
	fr_postbox_share_bell(-1);
}

bool fr_control_put_back_files(struct fr_control *control)
{
	struct fr_site *site = &control->recorder->site;
	struct fr_folder folder = fr_site_folder(site);
	bool listening = control->fds[LISTENER].fd >= 0 && has_socket(&folder), repaired = false;

	control->can_be_woken = control->can_be_woken &&
				fr_exists_at(folder.dirs[site->arena_place], FR_ARENA_FILE);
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
		repaired = true;
	}
	fr_folder_close(&folder);
	if (!listening) {
		folder = fr_site_folder(site);
		listen_anew(control, &folder);
		fr_folder_close(&folder);
	}
	return repaired;
}

static int flush(struct fr_control *control, enum fr_verb verb, FILE *out)
{
	struct fr_recorder *recorder = control->recorder;
	int err = control->calls.flush(control->calls.context, verb != FR_VERB_FLUSH);

	if (err)
		return fr_fail_errno(err, "the latest events cannot be stored");
	atomic_store(&recorder->was_read, true);
	fprintf(out, "%ju\n", (uintmax_t)atomic_load(&recorder->spool.sealed));
	return 0;
}

static int change(struct fr_control *control, const char *text, bool temporary, FILE *out)
{
	struct fr_term term = { FR_FOR_GOOD, 0 };
	int err = temporary ? fr_request_parse_term(&text, fr_now(), &term) : 0;

	if (!err)
		err = fr_service_configure(control->recorder, text, term);
	if (!err)
		control->calls.settle(control->calls.context);
	fr_registry_describe_idle_rules(out);
	return err;
}

static int perform(struct fr_control *control, char *request, size_t size, FILE *out)
{
	const char *argument;
	int verb = fr_request_parse(request, size, &argument);

	switch (verb) {
	case FR_VERB_STATUS:
		fr_status_write(control->recorder, out);
		return 0;
	case FR_VERB_FLUSH:
	case FR_VERB_SEAL:
		return flush(control, (enum fr_verb)verb, out);
	case FR_VERB_SET:
	case FR_VERB_LEND:
		return change(control, argument, verb == FR_VERB_LEND, out);
	default:
		return verb;
	}
}

static int check_peer(const struct fr_control *control, int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	    (peer.uid == 0 || peer.uid == control->first_owner || peer.uid == geteuid()))
		return 0;
	return fr_fail(-EPERM, "only the process's owner and root may control it");
}

static void reply(int fd, int err, const char *text, size_t size)
{
	char code[16];
	struct iovec parts[2] = { { code, (size_t)snprintf(code, sizeof(code), "%d\n", -err) } };

	parts[1] = err ? (struct iovec){ (void *)frec_error(), strlen(frec_error()) }
		       : (struct iovec){ (void *)text, FR_MIN(size, FR_REPLY_MAX - sizeof(code)) };
	sendmsg(fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 },
		MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void answer(struct fr_control *control, int fd)
{
	char request[FR_REQUEST_MAX + 2], *text = NULL;
	ssize_t got = recv(fd, request, FR_REQUEST_MAX + 1, MSG_DONTWAIT);
	size_t size = 0;
	FILE *out = got > 0 ? open_memstream(&text, &size) : NULL;
	int err;

	if (!out)
		return;
	err = check_peer(control, fd);
	if (!err)
		err = perform(control, request, (size_t)got, out);
	if (fclose(out) != 0 || !text)
		err = fr_fail_errno(-ENOMEM, "the process cannot answer");
	reply(fd, err, text, size);
	free(text);
}

static bool accept_client(struct fr_control *control)
{
	int fd = accept4(control->fds[LISTENER].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0)
		return false;
	if (control->count == FR_COUNT(control->fds))
		drop_client(control, FIRST_CLIENT);
	control->fds[control->count] = (struct pollfd){ .fd = fd, .events = POLLIN };
	control->deadlines[control->count++] = fr_now() + CLIENT_PATIENCE;
	return true;
}

/* Returns whether it is done with. */
static bool serve_client(struct fr_control *control, const struct pollfd *polled, int64_t deadline)
{
	/* One that has hung up has stopped waiting, and has told its user so. */
	if ((polled->revents & (POLLIN | POLLHUP)) == POLLIN)
		answer(control, polled->fd);
	return polled->revents || fr_now() >= deadline;
}

int64_t fr_control_serve(struct fr_control *control)
{
	if (poll(control->fds, control->count, 0) < 0)
		return fr_now() + LOOK_UNWOKEN;
	for (nfds_t i = FIRST_CLIENT; i < control->count;)
		if (serve_client(control, &control->fds[i], control->deadlines[i]))
			drop_client(control, i);
		else
			i++;
	/* Out of descriptors or memory, the listener stays readable. */
	if (control->fds[LISTENER].revents)
		return fr_now() + (accept_client(control) ? 0 : LOOK_UNWOKEN);
	if (control->count > FIRST_CLIENT)
		return fr_now() + LOOK_SOON;
	return control->can_be_woken ? INT64_MAX : fr_now() + LOOK_UNWOKEN;
}
