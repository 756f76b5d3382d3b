/* doc/examples/customer.c - the shop's load: threads that look, buy and ask for reports. */
#include "shop.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define CUSTOMERS 2
#define PAUSE_MICROSECONDS 2000

static uint16_t shop_port;

bool customer_ask(uint16_t port, const char *path, char *reply, size_t size)
{
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, { 0 } };
	int shop = socket(AF_INET, SOCK_STREAM, 0);
	char request[256];
	ssize_t got = 0;

	if (shop < 0)
		return false;
	snprintf(request, sizeof(request), "GET %.200s HTTP/1.0\r\n\r\n", path);
	if (!connect(shop, (struct sockaddr *)&address, sizeof(address)) &&
	    send(shop, request, strlen(request), MSG_NOSIGNAL) > 0)
		got = recv(shop, reply, size - 1, MSG_WAITALL);
	close(shop);
	reply[got > 0 ? got : 0] = '\0';
	return got > 0;
}

static void *browse(void *argument)
{
	uint32_t *dice = argument;
	char path[32], reply[512];

	pthread_setname_np(pthread_self(), "customer");
	for (unsigned visit = 1;; visit++) {
		*dice = *dice * 1664525 + 1013904223;
		if (visit % 200 == 0)
			snprintf(path, sizeof(path), "/report");
		else
			snprintf(path, sizeof(path), "/%s/%u", visit % 4 ? "item" : "buy",
				 1 + (*dice >> 8) % ITEMS);
		customer_ask(shop_port, path, reply, sizeof(reply));
		usleep(PAUSE_MICROSECONDS);
	}
	return NULL;
}

bool customers_start(uint16_t port)
{
	static uint32_t dice[CUSTOMERS];
	pthread_t thread;

	shop_port = port;
	for (uint32_t i = 0; i < CUSTOMERS; i++) {
		dice[i] = i;
		if (pthread_create(&thread, NULL, browse, &dice[i]))
			return false;
	}
	return true;
}
