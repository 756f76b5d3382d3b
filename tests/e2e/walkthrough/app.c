/* tests/e2e/walkthrough/app.c - the service "app" that the manual speaks of. It serves for as
 * many requests as its argument says, or else for a few. */
#include <flightrec.h>

#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

FREC_EVENT(request, "app.Request", FREC_TIMED, FREC_U32(status), FREC_STR(path));
FREC_EVENT(miss, "app.CacheMiss", FREC_INSTANT | FREC_STACK, FREC_LABEL(table));
FREC_EVENT(login, "app.Login", FREC_INSTANT, FREC_STR(token));

static void handle_request(long number)
{
	frec_ticks began = FREC_BEGIN(request);
	void *block = malloc(1 << 20);

	frec_allocated(block, 1 << 20);
	for (volatile long step = 0; step < (number % 50 ? 200000 : 20000000); step++)
		continue;
	frec_freed(block);
	free(block);
	FREC_EMIT(miss, "users");
	FREC_END(request, began, 200, "/cart");
}

int main(int count, char **arguments)
{
	long requests = count > 1 ? strtol(arguments[1], NULL, 10) : 20;

	if (frec_start("cpu=1ms,wall=10ms,heap=on,stats=50ms")) {
		fprintf(stderr, "%s\n", frec_error());
		return 1;
	}
	prctl(PR_SET_NAME, "tenant-1");
	FREC_EMIT(login, "secret");
	for (long number = 0; number < requests; number++) {
		handle_request(number);
		if (number == 100)
			puts("serving");
		fflush(stdout);
		usleep(number < 100 ? 1000 : 50000);
	}
}
