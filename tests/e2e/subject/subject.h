/* tests/e2e/subject/subject.h - a program that knows nothing of flightrec, for recctl run.
 *
 * Usage: subject SCENE [NUMBER...]. A scene ends with status 0 unless it finds itself disturbed.
 */
#ifndef SUBJECT_H
#define SUBJECT_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, used))
#define MS INT64_C(1000000)

/* After a call, so that it is no tail call and its caller stays on the stack. */
#define STAY() __asm__ volatile("" ::: "memory")

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

/* A table ends with a scene without a name. */
struct scene {
	const char *name;
	void (*play)(const long *numbers);
};

extern const struct scene habit_scenes[], heap_scenes[], lock_scenes[], process_scenes[],
	signal_scenes[], timer_scenes[];
extern char **arguments;

_Noreturn void fail(const char *condition, int line);
int64_t clock_ns(clockid_t clock);

/* Uses so much CPU time. */
void burn(int64_t ns);
void nap(int64_t ns);
pthread_t spawn(void *(*run)(void *), void *argument);

/* Prints a line, and waits for one. */
void meet(const char *line);

#endif
