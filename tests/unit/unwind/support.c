/* tests/unit/unwind/support.c - see support.h. */
#include "tests/unit/unwind/support.h"

#include "storage/hash.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

_Thread_local struct fr_unwinder unwinder;
_Thread_local struct trace trace;

static char scratch[] = "/tmp/flightrec-unwind-XXXXXX";

NOINLINE void take_ours(void)
{
	trace.walk = (struct fr_walk){ .frames = trace.frames, .max = FRAMES_MAX };
	fr_unwind_caller(&unwinder, __builtin_return_address(0), &trace.walk);
	NO_TAIL_CALL();
}

NOINLINE void take_both(void)
{
	void *from = __builtin_return_address(0);
	int count = backtrace(trace.expected, FRAMES_MAX), first = 0;

	while (first < count && trace.expected[first] != from)
		first++;
	trace.expected_count = count - first;
	memmove(trace.expected, trace.expected + first, (size_t)(count - first) * sizeof(void *));
	trace.walk = (struct fr_walk){ .frames = trace.frames, .max = FRAMES_MAX };
	fr_unwind_caller(&unwinder, from, &trace.walk);
	NO_TAIL_CALL();
}

void take_context(const void *ucontext)
{
	trace.walk = (struct fr_walk){ .frames = trace.frames, .max = FRAMES_MAX };
	fr_unwind_context(&unwinder, ucontext, &trace.walk);
}

struct sigaction handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags }, old;

	sigaction(signal, &action, &old);
	return old;
}

bool traces_agree(void)
{
	int exact = 0;

	if (trace.walk.truncated || (int)trace.walk.count != trace.expected_count)
		return false;
	for (uint32_t i = 0; i < trace.walk.count; i++) {
		uintptr_t behind = (uintptr_t)trace.expected[i] - fr_frame_address(trace.frames[i]);

		if (behind > 1)
			return false;
		exact += !behind;
	}
	/* Only a frame that a signal interrupted is not one byte behind. */
	return trace.walk.count > 2 && exact <= 1;
}

bool trace_passes_through(const void *return_address)
{
	for (uint32_t i = 0; i < trace.walk.count; i++)
		if (fr_frame_address(trace.frames[i]) + 1 == (uintptr_t)return_address)
			return true;
	return false;
}

const char *plugin_path(const char *name)
{
	static _Thread_local char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/plugin_%s.so", PLUGIN_DIR, name);
	return path;
}

const char *scratch_path(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", scratch, name);
	return path;
}

struct plugin load_plugin(const char *path)
{
	struct plugin plugin = { .handle = dlopen(path, RTLD_LAZY) };

	if (!plugin.handle) {
		fprintf(stderr, "%s\n", dlerror());
		abort();
	}
	plugin.call = (void (*)(void (*)(void)))dlsym(plugin.handle, "plugin_call");
	return plugin;
}

fr_frame frame_in(struct plugin plugin)
{
	plugin.call(take_both);
	return trace.frames[0];
}

struct fr_module module_of(uint32_t number)
{
	uint64_t region[2048] = { 0 };
	struct fr_module module;

	fr_modules_publish(region, sizeof(region), number);
	assert_true(fr_modules_read(region, sizeof(region), number, &module));
	return module;
}

void copy_file(const char *from, const char *to)
{
	FILE *in = fopen(from, "rb"), *out;
	char block[4096];

	unlink(to);
	out = fopen(to, "wb");
	assert_non_null(in);
	assert_non_null(out);
	for (size_t size; (size = fread(block, 1, sizeof(block), in));)
		fwrite(block, 1, size, out);
	fclose(in);
	assert_int_equal(fclose(out), 0);
}

FILE *output_of(const char *const argv[])
{
	posix_spawn_file_actions_t actions;
	FILE *output = tmpfile();
	int status;
	pid_t pid;

	assert_non_null(output);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
	assert_int_equal(posix_spawnp(&pid, argv[0], &actions, NULL, (char **)argv, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	rewind(output);
	return output;
}

uint64_t next_random(void)
{
	static uint64_t count;

	return fr_hash_mix(fr_hash_mix(++count, 1), 2);
}

int set_up_group(void **state)
{
	void *frame;

	(void)state;
	/* Its first call loads libgcc, which must not happen in a handler or between plugins. */
	backtrace(&frame, 1);
	return !mkdtemp(scratch) || fr_unwind_init();
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

int tear_down_group(void **state)
{
	(void)state;
	return nftw(scratch, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
