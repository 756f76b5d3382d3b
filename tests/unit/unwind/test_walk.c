/* tests/unit/unwind/test_walk.c - walks from a call, judged by glibc's backtrace(). */
#include "tests/unit/unwind/frames.h"
#include "tests/unit/unwind/support.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define FIBER_STACK ((size_t)256 * 1024)

static _Thread_local unsigned probes, table_reads;

long fr_hook(const char *name)
{
	probes += !strcmp(name, "unwind-probe");
	table_reads += !strcmp(name, "unwind-table");
	return 0;
}

NOINLINE static void descend(int depth, void (*bottom)(void))
{
	volatile char room[200];

	room[0] = 0;
	if (depth)
		descend(depth - 1, bottom);
	else
		bottom();
	room[1] = room[0];
}

static int compare_and_take(const void *left, const void *right)
{
	take_both();
	return *(const int *)left - *(const int *)right;
}

static void a_walk_through_libc_matches_backtrace_cold_and_warm(void **state)
{
	(void)state;
	for (int round = 0; round < 2; round++) {
		qsort((int[]){ 3, 1, 4, 1, 5, 9, 2, 6 }, 8, sizeof(int), compare_and_take);
		assert_true(traces_agree());
	}
}

static void three_hundred_frames_are_all_taken(void **state)
{
	(void)state;
	descend(300, take_both);
	assert_true(traces_agree());
	assert_true(trace.walk.count > 300);
}

NOINLINE static struct fr_walk take_at_most(uint32_t max)
{
	struct fr_walk walk = { .frames = trace.frames, .max = max };

	fr_unwind_caller(&unwinder, __builtin_return_address(0), &walk);
	return walk;
}

static void a_walk_is_truncated_only_if_a_frame_is_left_out(void **state)
{
	uint32_t depth = take_at_most(FRAMES_MAX).count;

	(void)state;
	for (uint32_t max = 0; max <= depth; max++) {
		struct fr_walk walk;

		trace.frames[max] = 1;
		walk = take_at_most(max);
		assert_int_equal(walk.count, max);
		assert_int_equal(walk.truncated, max < depth ? FR_CUT_TOO_DEEP : FR_WHOLE);
		assert_int_equal(trace.frames[max], 1);
	}
}

static void a_return_address_that_is_not_on_the_stack_is_kept_alone(void **state)
{
	struct fr_walk walk = { .frames = trace.frames, .max = FRAMES_MAX };

	(void)state;
	fr_unwind_caller(&unwinder, (const char *)descend + 4, &walk);
	assert_int_equal(walk.count, 1);
	assert_int_equal(walk.truncated, FR_CUT_BAD_RETURN);
	assert_int_equal(fr_frame_address(walk.frames[0]), (uintptr_t)descend + 3);
}

/* On x86-64, gcc describes this frame by expressions. */
PLAIN static void realign(size_t size)
{
	_Alignas(128) volatile char aligned[128];
	volatile char variable[size];

	aligned[0] = variable[0] = 0;
	take_both();
	aligned[1] = variable[0] = aligned[0];
}

PLAIN static void use_a_megabyte(void)
{
	volatile char room[1 << 20];

	room[0] = 0;
	take_both();
	room[1] = room[0];
}

static void descend_and_take(void)
{
	descend(40, take_both);
}

static void frames_that_no_short_rule_describes_are_crossed(void **state)
{
	static volatile size_t size = 100;

	(void)state;
	for (int round = 0; round < 2; round++) {
		realign(size);
		assert_true(traces_agree());
		use_a_megabyte();
		assert_true(traces_agree());
		call_with_frame_in_other_register(descend_and_take);
		assert_true(traces_agree());
	}
}

static void code_without_a_table_is_crossed_by_its_frame_pointer(void **state)
{
	(void)state;
	for (int round = 0; round < 2; round++) {
		call_without_table(take_ours);
		assert_false(trace.walk.truncated);
		assert_true(trace_passes_through(__builtin_return_address(0)));
	}
}

static void generated_code_has_module_zero_and_is_crossed(void **state)
{
	size_t size = (uintptr_t)call_without_table_end - (uintptr_t)call_without_table;
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *code = page + 64; /* A sanitizer looks at the bytes before a function. */

	(void)state;
	memcpy(code, (const void *)call_without_table, size);
	assert_int_equal(mprotect(page, 4096, PROT_READ | PROT_EXEC), 0);
	__builtin___clear_cache(code, code + size);
	((void (*)(void (*)(void)))code)(take_ours);
	assert_in_range(trace.frames[0], (uintptr_t)code, (uintptr_t)code + size);
	assert_false(trace.walk.truncated);
	assert_true(trace_passes_through(__builtin_return_address(0)));
	munmap(page, 4096);
}

static void a_wrong_table_ends_the_walk_and_leaves_errno_alone(void **state)
{
	void (*wrong[])(void (*)(void)) = { call_with_table_that_points_nowhere,
					    call_with_table_that_loops };
	const enum fr_cut reasons[] = { FR_CUT_UNREADABLE, FR_CUT_BAD_TABLE };

	(void)state;
	for (size_t i = 0; i < 2; i++) {
		unwinder = (struct fr_unwinder){ 0 };
		errno = EDOM;
		wrong[i](take_ours);
		assert_int_equal(errno, EDOM);
		assert_int_equal(trace.walk.truncated, reasons[i]);
		assert_int_equal(trace.walk.count, 1);
		assert_int_equal(fr_unwind_function_start(fr_frame_address(trace.frames[0])),
				 (uintptr_t)wrong[i]);
	}
}

static void a_caller_with_neither_table_nor_frame_pointer_ends_the_walk(void **state)
{
	(void)state;
	call_without_table_or_frame_pointer(take_ours);
	assert_int_equal(trace.walk.count, 1);
	assert_int_equal(trace.walk.truncated, FR_CUT_NO_TABLE);
}

static void only_code_with_a_table_has_a_function_start(void **state)
{
	(void)state;
	assert_int_equal(fr_unwind_function_start((uintptr_t)descend + 8), (uintptr_t)descend);
	assert_int_equal(fr_unwind_function_start((uintptr_t)call_without_table + 4), 0);
	assert_int_equal(fr_unwind_function_start((uintptr_t)&state), 0);
	assert_int_equal(fr_unwind_function_start(0), 0);
}

static void *walk_twice(void *plugin_call)
{
	static volatile int rounds = 2; /* Or the compiler makes two call sites. */

	for (int round = 0; round < rounds; round++) {
		probes = table_reads = 0;
		((void (*)(void (*)(void)))plugin_call)(descend_and_take);
	}
	return (void *)(uintptr_t)(traces_agree() ? probes + table_reads : UINT32_MAX);
}

static void a_stack_seen_before_needs_no_system_call_and_no_table(void **state)
{
	struct plugin plugin = load_plugin(plugin_path("one"));
	pthread_t thread;
	void *cost;

	(void)state;
	assert_int_equal((uintptr_t)walk_twice((void *)plugin.call), 0);
	assert_int_equal(pthread_create(&thread, NULL, walk_twice, (void *)plugin.call), 0);
	pthread_join(thread, &cost);
	assert_int_equal((uintptr_t)cost, 0);
	dlclose(plugin.handle);
}

static void *walk_in_plugin(void *plugin)
{
	((struct plugin *)plugin)->call(take_ours);
	return (void *)(uintptr_t)(!trace.walk.truncated && fr_frame_module(trace.frames[0]));
}

static int walk_on_another_thread(struct dl_phdr_info *info, size_t size, void *plugin)
{
	pthread_t thread;
	void *whole = NULL;

	(void)info, (void)size;
	if (!pthread_create(&thread, NULL, walk_in_plugin, plugin))
		pthread_join(thread, &whole);
	return whole ? 1 : -1;
}

static void a_new_module_is_walked_while_the_loader_lock_is_held(void **state)
{
	struct plugin plugin = load_plugin(plugin_path("two"));

	(void)state;
	assert_int_equal(dl_iterate_phdr(walk_on_another_thread, &plugin), 1);
	dlclose(plugin.handle);
}

static void run_on_fiber(void (*function)(void), char *stack, size_t size)
{
	static ucontext_t home, fiber;

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
	fiber.uc_link = &home;
	makecontext(&fiber, function, 0);
	swapcontext(&home, &fiber);
}

static char *map_stack(void)
{
	return mmap(NULL, FIBER_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static ucontext_t left_behind;

static void take_and_save(void)
{
	getcontext(&left_behind);
	take_ours();
	NO_TAIL_CALL();
}

static void fiber_body(void)
{
	descend(100, take_and_save);
	NO_TAIL_CALL();
}

static void a_fiber_is_walked_to_its_start_and_not_trusted_once_unmapped(void **state)
{
	char *stack = map_stack();

	(void)state;
	run_on_fiber(fiber_body, stack, FIBER_STACK);
	assert_false(trace.walk.truncated);
	assert_int_equal(trace.walk.count, 104);
	assert_int_equal(fr_unwind_function_start(fr_frame_address(trace.frames[102])),
			 (uintptr_t)fiber_body);
	assert_int_equal(mprotect(stack, FIBER_STACK, PROT_NONE), 0);
	take_context(&left_behind);
	assert_int_equal(trace.walk.truncated, FR_CUT_UNREADABLE);
	assert_in_range(trace.walk.count, 1, 2);
	munmap(stack, FIBER_STACK);
}

static char *footprint_top;

PLAIN static void take_and_note_the_top(void)
{
	footprint_top = __builtin_frame_address(0);
	take_ours();
	NO_TAIL_CALL();
}

static struct plugin footprint_plugin;

static void call_into_footprint_plugin(void)
{
	footprint_plugin.call(take_and_note_the_top);
}

static void footprint_body(void)
{
	call_with_frame_in_other_register(call_into_footprint_plugin);
}

static void a_cold_walk_takes_under_two_kilobytes_of_stack(void **state)
{
	char *stack, *lowest;

	(void)state;
#if defined(SANITIZED) || !defined(__OPTIMIZE__)
	skip();
#endif
	lowest = stack = map_stack();
	footprint_plugin = load_plugin(plugin_path("plain_one"));
	memset(stack, 0x5a, FIBER_STACK);
	run_on_fiber(footprint_body, stack, FIBER_STACK);
	while (*lowest == 0x5a)
		lowest++;
	assert_false(trace.walk.truncated);
	print_message("%td bytes of stack\n", footprint_top - lowest);
	assert_in_range(footprint_top - lowest, 256, 2047);
	dlclose(footprint_plugin.handle);
	munmap(stack, FIBER_STACK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_walk_through_libc_matches_backtrace_cold_and_warm),
		cmocka_unit_test(three_hundred_frames_are_all_taken),
		cmocka_unit_test(a_walk_is_truncated_only_if_a_frame_is_left_out),
		cmocka_unit_test(a_return_address_that_is_not_on_the_stack_is_kept_alone),
		cmocka_unit_test(frames_that_no_short_rule_describes_are_crossed),
		cmocka_unit_test(code_without_a_table_is_crossed_by_its_frame_pointer),
		cmocka_unit_test(generated_code_has_module_zero_and_is_crossed),
		cmocka_unit_test(a_wrong_table_ends_the_walk_and_leaves_errno_alone),
		cmocka_unit_test(a_caller_with_neither_table_nor_frame_pointer_ends_the_walk),
		cmocka_unit_test(only_code_with_a_table_has_a_function_start),
		cmocka_unit_test(a_stack_seen_before_needs_no_system_call_and_no_table),
		cmocka_unit_test(a_new_module_is_walked_while_the_loader_lock_is_held),
		cmocka_unit_test(a_fiber_is_walked_to_its_start_and_not_trusted_once_unmapped),
		cmocka_unit_test(a_cold_walk_takes_under_two_kilobytes_of_stack),
	};

	return cmocka_run_group_tests(tests, set_up_group, tear_down_group);
}
