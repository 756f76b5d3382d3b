/* tests/bench/requests.c - records requests for reading.py to read. Usage: requests SETTINGS COUNT
 *
 * Threads: one.
 */
#include <flightrec.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Resting this often leaves the drain time, so that nothing is lost. */
#define BURST 20000

FREC_EVENT(request, "app.Request", FREC_TIMED, FREC_U64(id), FREC_U32(status), FREC_SIZE(size),
	   FREC_LABEL(path));

int main(int argc, char **argv)
{
	static const uint32_t statuses[] = { 200, 200, 200, 200, 200, 304, 404, 500 };
	static char paths[40][32];
	uint64_t count = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;

	if (!count || frec_start(argv[1])) {
		fprintf(stderr, "requests: %s\n", count ? frec_error() : "give SETTINGS and COUNT");
		return 1;
	}
	for (int i = 0; i < 40; i++)
		snprintf(paths[i], sizeof(paths[i]), "/api/v1/resource-%d", i);
	for (uint64_t id = 0; id < count; id++) {
		/* Durations over four orders of magnitude, without taking that long. */
		frec_ticks began = FREC_BEGIN(request) - (frec_ticks)pow(10, 3 + 4 * drand48());

		FREC_END(request, began, id, statuses[lrand48() % 8], (uint64_t)lrand48() % 65536,
			 paths[lrand48() % 40]);
		if (id % BURST == 0)
			nanosleep(&(struct timespec){ 0, 2000000 }, NULL);
	}
	return frec_stop() != 0;
}
