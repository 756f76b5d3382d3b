/* tests/unit/unwind/support.h - what the tests of this folder share. */
#ifndef UNWIND_SUPPORT_H
#define UNWIND_SUPPORT_H

#include "checkpoint/unwind/unwind.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#define FRAMES_MAX 512
#define NOINLINE __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
/* For code whose instructions or stack use are the point. */
#define PLAIN __attribute__((noinline, no_sanitize("address", "thread", "undefined")))

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED 1
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#endif

/* One stack, as we see it and as glibc's backtrace() does. */
struct trace {
	fr_frame frames[FRAMES_MAX];
	struct fr_walk walk;
	void *expected[FRAMES_MAX];
	int expected_count;
};

struct plugin {
	void *handle;
	void (*call)(void (*callback)(void));
};

extern _Thread_local struct fr_unwinder unwinder;
extern _Thread_local struct trace trace;

/* Each fills `trace`. The first two start at their caller. */
void take_both(void);
void take_ours(void);
void take_context(const void *ucontext);

/* Returns the action that it replaces. */
struct sigaction handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags);

bool traces_agree(void);
bool trace_passes_through(const void *return_address);

/* Paths last until the next call. */
const char *plugin_path(const char *name);
const char *scratch_path(const char *name);

struct plugin load_plugin(const char *path);
/* The frame in the plugin's static function. Leaves both traces in `trace`. */
fr_frame frame_in(struct plugin plugin);
struct fr_module module_of(uint32_t number);

void copy_file(const char *from, const char *to);
/* What a program prints, ready to be read. */
FILE *output_of(const char *const argv[]);
/* The same numbers at every run. */
uint64_t next_random(void);

int set_up_group(void **state);
int tear_down_group(void **state);

#endif
