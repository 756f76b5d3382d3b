/* tests/bench/disabled.c - see bench.h. What an event costs while it is turned off. */
#include "bench.h"

#define BURSTS 400
#define BURST 10000

static double time_burst(bool with_event)
{
	int64_t began = now();

	if (with_event)
		for (unsigned i = 0; i < BURST; i++) {
			FREC_EMIT(three, i, 200, i);
			__asm__ volatile("" ::: "memory");
		}
	else
		for (unsigned i = 0; i < BURST; i++)
			__asm__ volatile("" ::: "memory");
	return (double)(now() - began) / BURST;
}

void bench_disabled(void)
{
	double with[BURSTS], without[BURSTS];

	begin_recording("disable=bench.*");
	for (int i = 0; i < BURSTS; i++) {
		without[i] = time_burst(false);
		with[i] = time_burst(true);
	}
	end_recording();
	row("A disabled event", "1 ns over empty loop", "%.2f ns over",
	    median(with, BURSTS) - median(without, BURSTS));
}
