/* tests/unit/unwind/test_steps.c - walks from every instruction of awkward code, by x86's trap
 * flag.
 */
#include "checkpoint/unwind/image.h"
#include "storage/memory.h"
#include "tests/unit/unwind/frames.h"
#include "tests/unit/unwind/support.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#define TRAP_FLAG 0x100
#define PC(context) (context)->uc_mcontext.gregs[REG_RIP]
#define SP(context) (context)->uc_mcontext.gregs[REG_RSP]

static void (*volatile target)(void);

static struct {
	const void *goal;
	unsigned lost;
	unsigned strayed[2]; /* By whether the module was found. */
	bool in_module[FR_MODULES_MAX];
	volatile bool wanted;
} steps;

/* Runs after every instruction, for as long as the trap flag stays set. */
static void take_step(int signal, siginfo_t *info, void *opaque)
{
	ucontext_t *context = opaque;

	(void)signal, (void)info;
	take_context(context);
	steps.lost += trace.walk.truncated || !trace_passes_through(steps.goal) ||
		      fr_frame_address(trace.frames[0]) != (uintptr_t)PC(context);
	steps.in_module[fr_frame_module(trace.frames[0])] = true;
	context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	context->uc_mcontext.gregs[REG_EFL] |= steps.wanted ? TRAP_FLAG : 0;
}

PLAIN static void step_through(int (*call_libc)(void),
			       int (*get_time)(clockid_t, struct timespec *))
{
	struct timespec now;

	steps.goal = __builtin_return_address(0);
	steps.wanted = true;
	__asm__ volatile("int3" ::: "memory");
	call_libc();
	call_libc();
	get_time(CLOCK_MONOTONIC, &now);
	steps.wanted = false;
}

static bool stepped_in(const char *name)
{
	for (uint32_t number = 1; number < FR_MODULES_MAX; number++)
		if (steps.in_module[number] && strstr(module_of(number).path, name))
			return true;
	return false;
}

static void every_instruction_of_plt_binder_and_vdso_leads_to_the_root(void **state)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
	struct plugin plugin;

	(void)state;
	if (!vdso || getenv("LD_BIND_NOW"))
		skip();
	plugin = load_plugin(plugin_path("one"));
	handle(SIGTRAP, take_step, 0);
	step_through(dlsym(plugin.handle, "plugin_call_libc"), dlsym(vdso, "__vdso_clock_gettime"));
	assert_int_equal(steps.lost, 0);
	assert_true(stepped_in("plugin_one") && stepped_in("ld-linux") && stepped_in("vdso"));
	dlclose(plugin.handle);
}

/* A stale return address can lead a walk into a module in any state. */
static void take_step_and_stray(int signal, siginfo_t *info, void *context)
{
	ucontext_t stray = *(ucontext_t *)context;

	take_step(signal, info, context);
	PC(&stray) = (greg_t)target;
	take_context(&stray);
	steps.strayed[fr_frame_module(trace.frames[0]) != 0]++;
}

static void a_module_is_never_read_while_half_loaded_or_half_unloaded(void **state)
{
	const char *path = plugin_path("two");
	struct plugin plugin;

	(void)state;
#ifdef SANITIZED
	skip(); /* It would step through the sanitizer's own dlclose(), and re-enter its runtime. */
#endif
	plugin = load_plugin(path);
	target = (void (*)(void))plugin.call;
	handle(SIGTRAP, take_step_and_stray, 0);
	steps.wanted = true;
	__asm__ volatile("int3" ::: "memory");
	dlclose(plugin.handle);
	plugin = load_plugin(path);
	steps.wanted = false;
	dlclose(plugin.handle);
	assert_true(steps.strayed[false] && steps.strayed[true]);
}

PLAIN static void assert_no_step_is_lost(void (*action)(void))
{
#ifdef SANITIZED
	skip(); /* It would step through the sanitizer's runtime, and re-enter it. */
#endif
	memset(&steps, 0, sizeof(steps));
	handle(SIGTRAP, take_step, 0);
	steps.goal = __builtin_return_address(0);
	steps.wanted = true;
	__asm__ volatile("int3" ::: "memory");
	action();
	steps.wanted = false;
	assert_int_equal(steps.lost, 0);
}

static void nothing(void)
{
}

static struct plugin thrower;

static void throw_and_catch(void)
{
	thrower.call(nothing);
}

static void every_instruction_of_an_exception_leads_to_the_root(void **state)
{
	(void)state;
#ifndef SANITIZED
	thrower = load_plugin(plugin_path("thrower"));
	throw_and_catch();
#endif
	assert_no_step_is_lost(throw_and_catch);
	assert_true(stepped_in("libgcc_s") && stepped_in("libstdc++"));
}

static void load_and_unload(void)
{
	dlclose(dlopen(PLUGIN_DIR "/plugin_two.so", RTLD_NOW));
}

static void every_instruction_of_a_plugins_start_and_end_leads_to_the_root(void **state)
{
	(void)state;
	assert_no_step_is_lost(load_and_unload);
	assert_true(stepped_in("plugin_two"));
}

static int look_at_module(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)info, (void)size, (void)unused;
	return 0;
}

static int end_at_once(void *unused)
{
	(void)unused;
	_exit(0);
}

static void use_libcs_oddities(void)
{
	static _Alignas(16) char stack[65536];
	static jmp_buf back;
	void *frames[8];

	if (!setjmp(back))
		longjmp(back, 1);
	if (!vfork()) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
		_exit(0);
	wait(NULL);
	clone(end_at_once, stack + sizeof(stack), SIGCHLD, NULL);
	wait(NULL);
	backtrace(frames, FR_COUNT(frames));
	dl_iterate_phdr(look_at_module, NULL);
}

static void every_instruction_of_longjmp_vfork_clone_and_backtrace_leads_to_the_root(void **state)
{
	(void)state;
	assert_no_step_is_lost(use_libcs_oddities);
	assert_true(stepped_in("libgcc_s"));
}

/* Its own frame is found through the frame pointer, which the assembly overwrites. */
PLAIN static void call_bare_assembly(void)
{
	static volatile size_t size = 1024;
	volatile char room[size];

	for (size_t i = 0; i < sizeof(room); i++)
		room[i] = 0;
	call_without_table_or_frame_pointer(NULL);
	room[0] = 1;
}

static void assembly_without_table_or_frame_pointer_leads_to_the_root(void **state)
{
	(void)state;
	assert_no_step_is_lost(call_bare_assembly);
}

/* A walk that starts in a function's first instruction, with a stale return address. */
static void stray_into(const void *code)
{
	uintptr_t stack[64] = { (uintptr_t)code + 1 };
	ucontext_t context = { 0 };

	PC(&context) = (greg_t)nothing;
	SP(&context) = (greg_t)stack;
	take_context(&context);
}

static struct {
	void *start;
	size_t size;
} hidden;

/* The plugin's headers, code and tables can be read only during system calls. */
static void hide_from_all_but_the_kernel(int signal, siginfo_t *info, void *opaque)
{
	ucontext_t *context = opaque;
	bool shown = !steps.wanted || !memcmp((void *)PC(context), "\x0f\x05", 2);
	static bool was_shown = true;

	(void)signal, (void)info;
	if (shown != was_shown)
		mprotect(hidden.start, hidden.size, shown ? PROT_READ | PROT_EXEC : PROT_NONE);
	was_shown = shown;
	context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	context->uc_mcontext.gregs[REG_EFL] |= steps.wanted ? TRAP_FLAG : 0;
}

static void a_stale_address_never_has_a_walk_touch_a_module_that_may_vanish(void **state)
{
	const char *builds[] = { "one", "plain_one" };

	(void)state;
#ifdef SANITIZED
	skip();
#endif
	if (prctl(PR_GET_SECCOMP))
		skip();
	handle(SIGTRAP, hide_from_all_but_the_kernel, 0);
	for (size_t i = 0; i < 2 * FR_COUNT(builds); i++) {
		const char *path = scratch_path(builds[i / 2]);
		struct dl_find_object object;
		struct plugin plugin;

		copy_file(plugin_path(builds[i / 2]), path);
		plugin = load_plugin(path);
		assert_int_equal(_dl_find_object((void *)plugin.call, &object), 0);
		hidden.start = object.dlfo_map_start;
		hidden.size = (uintptr_t)object.dlfo_eh_frame - (uintptr_t)hidden.start;
		steps.wanted = true;
		__asm__ volatile("int3" ::: "memory");
		stray_into((const void *)plugin.call);
		steps.wanted = false;
		assert_string_equal(module_of(fr_frame_module(trace.frames[1])).path, path);
		assert_int_equal(trace.walk.truncated, FR_WHOLE);
		dlclose(plugin.handle);
	}
}

static void *_Atomic last_loaded;
static atomic_bool loads_are_over;

static void *load_in_turns(void *unused)
{
	for (int round = 0; round < 2000; round++) {
		struct plugin plugin = load_plugin(plugin_path(round % 2 ? "one" : "plain_two"));

		atomic_store(&last_loaded, (void *)plugin.call);
		dlclose(plugin.handle);
	}
	atomic_store(&loads_are_over, true);
	return unused;
}

static void stale_addresses_do_no_harm_while_another_thread_unloads(void **state)
{
	uint32_t before = fr_image_count();
	pthread_t thread;

	(void)state;
	if (prctl(PR_GET_SECCOMP))
		skip();
	assert_int_equal(pthread_create(&thread, NULL, load_in_turns, NULL), 0);
	while (!atomic_load(&loads_are_over))
		stray_into(atomic_load(&last_loaded));
	pthread_join(thread, NULL);
	/* A look at a module just as another takes its place may waste a number, but seldom. */
	assert_in_range(fr_image_count() - before, 0, 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_instruction_of_plt_binder_and_vdso_leads_to_the_root),
		cmocka_unit_test(a_module_is_never_read_while_half_loaded_or_half_unloaded),
		cmocka_unit_test(every_instruction_of_an_exception_leads_to_the_root),
		cmocka_unit_test(every_instruction_of_a_plugins_start_and_end_leads_to_the_root),
		cmocka_unit_test(
			every_instruction_of_longjmp_vfork_clone_and_backtrace_leads_to_the_root),
		cmocka_unit_test(assembly_without_table_or_frame_pointer_leads_to_the_root),
		cmocka_unit_test(a_stale_address_never_has_a_walk_touch_a_module_that_may_vanish),
		cmocka_unit_test(stale_addresses_do_no_harm_while_another_thread_unloads),
	};

	return cmocka_run_group_tests(tests, set_up_group, tear_down_group);
}
#else
int main(void)
{
	return 77;
}
#endif
