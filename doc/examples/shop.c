/* doc/examples/shop.c - the demo's service: a shop that speaks HTTP on the loopback interface.
 *
 *	shop			prints its port, and serves its own customers until SIGTERM
 *	shop PORT PATH		sends one request to such a shop, and prints the reply
 */
#include "shop.h"

#include <flightrec.h>

#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define WORKERS 3

/* A timed event is recorded at its end, so only an instant one shows a request that never ends. */
FREC_EVENT(arrival, "shop.Arrival", FREC_INSTANT, FREC_STR(path));
FREC_EVENT(request, "shop.Request", FREC_TIMED, FREC_STR(path), FREC_U32(status), FREC_SIZE(sent));

static int listener;

static unsigned route(const char *path, char *body, size_t size)
{
	if (!strncmp(path, "/item/", 6))
		return catalog_show(strtol(path + 6, NULL, 10), body, size);
	if (!strncmp(path, "/buy/", 5))
		return catalog_buy(strtol(path + 5, NULL, 10), body, size);
	if (!strcmp(path, "/report"))
		return catalog_report(body, size);
	return 404;
}

/* Reads up to the blank line that ends the header. */
static bool read_path(int client, char path[128])
{
	char head[2048] = "";
	size_t used = 0;

	while (!strstr(head, "\r\n\r\n")) {
		ssize_t got = recv(client, head + used, sizeof(head) - 1 - used, 0);

		if (got <= 0)
			return false;
		used += (size_t)got;
	}
	return sscanf(head, "GET %127s", path) == 1;
}

static __attribute__((noinline)) void serve(int client)
{
	frec_ticks began = FREC_BEGIN(request);
	char path[128], body[256] = "", reply[512];
	unsigned status;
	ssize_t sent;

	if (!read_path(client, path))
		return;
	FREC_EMIT(arrival, path);
	status = route(path, body, sizeof(body));
	snprintf(reply, sizeof(reply), "HTTP/1.0 %u \r\n\r\n%s\n", status, body);
	sent = send(client, reply, strlen(reply), MSG_NOSIGNAL);
	FREC_END(request, began, path, status, sent < 0 ? 0 : (size_t)sent);
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (;;) {
		int client = accept(listener, NULL, NULL);

		if (client >= 0) {
			serve(client);
			close(client);
		}
	}
	return unused;
}

/* Returns the port that the kernel chose, or 0. */
static uint16_t open_doors(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	socklen_t size = sizeof(address);
	pthread_t thread;

	listener = socket(AF_INET, SOCK_STREAM, 0);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) ||
	    listen(listener, 64) || getsockname(listener, (struct sockaddr *)&address, &size))
		return 0;
	for (int i = 0; i < WORKERS; i++)
		if (pthread_create(&thread, NULL, work, NULL))
			return 0;
	return ntohs(address.sin_port);
}

/* The crash is on purpose. A limit of 1 also keeps the core from a collector behind a pipe. */
static void refuse_core_dumps(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 1, 1 });
}

static int fail(const char *message)
{
	fprintf(stderr, "shop: %s\n", message);
	return EXIT_FAILURE;
}

static int run_shop(void)
{
	sigset_t endings;
	uint16_t port;
	int ending;

	sigemptyset(&endings);
	sigaddset(&endings, SIGHUP);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &endings, NULL);
	refuse_core_dumps();

	if (frec_start("max-age=1h"))
		return fail(frec_error());
	if (!catalog_open())
		return fail("cannot make the catalog");
	port = open_doors();
	if (!port || !customers_start(port))
		return fail("cannot serve on 127.0.0.1");
	printf("%u\n", port);
	fflush(stdout);

	/* exit() ends the recording. */
	return sigwait(&endings, &ending) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	char reply[512];

	if (argc == 1)
		return run_shop();
	if (argc != 3)
		return fail("usage: shop [PORT PATH]");
	if (!customer_ask((uint16_t)strtoul(argv[1], NULL, 10), argv[2], reply, sizeof(reply)))
		return fail("no reply");
	fputs(reply, stdout);
	return EXIT_SUCCESS;
}
