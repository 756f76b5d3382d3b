/* tests/e2e/system/worker.h - a recorded program that does known amounts of work, and tells what
 * the kernel made of it. It converses as tests/e2e/host does.
 *
 * Threads: commands run on the main thread, until "leave-main".
 */
#ifndef WORKER_H
#define WORKER_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Gives a figure, or a negative errno. */
struct order {
	const char *name;
	long (*obey)(char **words);
};

extern const struct order load_orders[], paging_orders[];

static inline long figure(const char *word)
{
	return strtol(word, NULL, 10);
}

/* Ends the program if it cannot. */
pthread_t hire(void *(*work)(void *), void *argument);

#endif
