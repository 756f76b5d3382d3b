/* tests/e2e/host/host.h - a recorded program that does what a test tells it to.
 *
 * It reads a command a line, with tabs between the words, and answers each with a line: a number,
 * a tab and text. It links the library with its named hooks compiled in.
 *
 * Threads: commands run on the main thread.
 */
#ifndef HOST_H
#define HOST_H

#include <flightrec.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A table ends with a command without a name. `words` ends with NULL. */
struct command {
	const char *name;
	long (*run)(char **words);
};

extern const struct command event_commands[], fault_commands[], fatal_commands[], hook_commands[],
	load_commands[], process_commands[], profile_commands[];

/* The text of the next answer. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* 0 for NULL. */
long number(const char *word);
bool is(const char *word, const char *expected);
void nap_us(long microseconds);

/* Past the injected faults. */
pthread_t spawn(void *(*run)(void *), void *argument);

/* Numbered events for the judge to check, on a thread that belongs to that lane. */
enum load {
	LOAD_PLAIN,  /* three integers */
	LOAD_RICH,   /* with one of a few labels, a string, and one of a few stacks */
	LOAD_MIXED,  /* a rich one now and then */
	LOAD_UNIQUE, /* every label and stack is new */
};

unsigned lane_open(void);
void lane_emit(unsigned lane, enum load load);
void lanes_after_fork(void);

/* Calls this at the named hook, in place of what a command has set. */
void hook_call(const char *name, void (*call)(void));

#endif
