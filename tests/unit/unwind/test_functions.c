/* tests/unit/unwind/test_functions.c - what the drain remembers of functions, and at what cost. */
#include "repository/drain/constants.h"
#include "tests/unit/unwind/support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t region[8192], keys[FR_KEY_SPACES];
static struct fr_arena arena = { .modules = { (uint8_t *)region, sizeof(region), NULL } };
static struct fr_constants constants;
static unsigned file_calls;

long fr_hook(const char *name)
{
	file_calls += !strncmp(name, "file-", strlen("file-"));
	return 0;
}

static int set_up(void **state)
{
	uint32_t numbers[64];

	(void)state;
	for (uint32_t count = fr_modules_note_loaded(numbers, 64); count--;)
		fr_modules_publish(region, sizeof(region), numbers[count]);
	constants = (struct fr_constants){ .arena = &arena, .keys = keys, .pid = getpid() };
	fr_constants_new_chunk(&constants);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	fr_constants_free(&constants);
	return 0;
}

/* Uses the frame in the open chunk. */
static uint32_t key_of(fr_frame frame)
{
	static struct fr_bytes out;

	fr_bytes_clear(&out);
	fr_add_frame(&constants, frame, &out);
	assert_false(constants.failed);
	return fr_function_of(&constants, frame)->key;
}

static void pass_chunks(unsigned count)
{
	while (count--)
		fr_constants_new_chunk(&constants);
}

static fr_frame frame_in_copy(const char *copy, bool stripped)
{
	fr_frame frame;

	copy_file(plugin_path("one"), scratch_path(copy));
	if (stripped)
		fclose(output_of((const char *[]){ "strip", scratch_path(copy), NULL }));
	frame = frame_in(load_plugin(scratch_path(copy)));
	fr_modules_publish(region, sizeof(region), fr_frame_module(frame));
	return frame;
}

static void a_known_function_costs_no_file_access_in_any_later_chunk(void **state)
{
	fr_frame frames[] = { frame_in_copy("named.so", false), frame_in_copy("bare.so", true) };

	(void)state;
	for (size_t i = 0; i < FR_COUNT(frames); i++) {
		uint32_t key = key_of(frames[i]);

		file_calls = 0;
		pass_chunks(FR_AGE_MAX);
		assert_int_equal(key_of(frames[i]), key);
		assert_int_equal(key_of(frames[i] - 1), key);
		assert_int_equal(file_calls, 0);
	}
}

static void a_further_function_of_a_module_costs_one_open_and_one_read(void **state)
{
	fr_frame frame = frame_in_copy("further.so", false), caller = trace.frames[1];

	(void)state;
	key_of(frame);
	file_calls = 0;
	assert_string_equal(fr_function_of(&constants, caller)->names, "plugin_call");
	assert_int_equal(file_calls, 2);
}

static void unused_functions_and_their_tables_age_out(void **state)
{
	fr_frame busy = frame_in_copy("busy.so", false), idle = frame_in_copy("idle.so", false);
	const struct fr_functions *functions = &constants.methods.functions;
	uint32_t busy_key = key_of(busy), idle_key = key_of(idle);
	uint64_t start;

	(void)state;
	for (unsigned chunk = 0; chunk < 2 * FR_AGE_MAX; chunk++) {
		pass_chunks(1);
		assert_int_equal(key_of(busy), busy_key);
	}
	assert_int_equal(functions->by_identity.count, 1);
	assert_true(fr_symbols_start(&functions->symbols, fr_frame_module(busy),
				     fr_frame_offset(busy), &start));
	assert_false(fr_symbols_start(&functions->symbols, fr_frame_module(idle),
				      fr_frame_offset(idle), &start));
	assert_true(key_of(idle) > idle_key);
	assert_string_equal(fr_function_of(&constants, idle)->names, "work_one");
}

static void a_flood_of_new_functions_is_bounded_and_spares_those_in_use(void **state)
{
	fr_frame steady = frame_in_copy("steady.so", false), address = 0x7f0000000000;
	uint32_t key = key_of(steady);

	(void)state;
	for (unsigned chunk = 1; chunk <= 24; chunk++) {
		for (int i = 0; i < 8000; i++)
			key_of(address++);
		pass_chunks(1);
		assert_true(constants.methods.functions.entries.size <= FR_NAMES_KEPT);
		if (chunk % FR_AGE_MIN == 0 || chunk == FR_AGE_MIN - 1)
			assert_int_equal(key_of(steady), key);
	}
}

static void a_library_that_no_stack_has_touched_is_not_even_opened(void **state)
{
	fr_frame touched = frame_in_copy("touched.so", false);
	fr_frame untouched = frame_in_copy("untouched.so", false);
	int watch = inotify_init1(IN_NONBLOCK);
	char event[4096];

	(void)state;
	assert_true(inotify_add_watch(watch, scratch_path("untouched.so"), IN_OPEN) >= 0);
	key_of(touched);
	pass_chunks(FR_AGE_MAX);
	assert_int_equal(read(watch, event, sizeof(event)), -1);
	key_of(untouched);
	assert_true(read(watch, event, sizeof(event)) > 0);
	close(watch);
}

static void a_second_mapping_of_a_modules_code_has_its_frames(void **state)
{
	fr_frame frame = frame_in_copy("twice.so", false);
	int fd = open(scratch_path("twice.so"), O_RDONLY),
	    other = open(plugin_path("two"), O_RDONLY);
	/* In this plugin, an address is also an offset in the file. */
	size_t offset = fr_frame_offset(frame);
	char *alias = mmap(NULL, offset + 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	char *stranger = mmap(NULL, offset + 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, other, 0);

	(void)state;
	if (getenv("QEMU_LD_PREFIX"))
		skip(); /* /proc/thread-self/maps is the emulator's, where our code is only data. */
	assert_int_equal(fr_frame_unaliased(&constants, (uintptr_t)alias + offset), frame);
	assert_int_equal(fr_frame_unaliased(&constants, (uintptr_t)stranger + offset),
			 (uintptr_t)stranger + offset);
	close(fd);
	close(other);
}

static void a_call_through_a_small_number_is_no_marker(void **state)
{
	(void)state;
	assert_string_equal(fr_function_of(&constants, FR_CUT_NO_TABLE)->names, "0x3");
	assert_string_equal(fr_function_of(&constants, FR_MARKER_FRAME(FR_CUT_NO_TABLE))->names,
			    "[truncated: no unwind table]");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_known_function_costs_no_file_access_in_any_later_chunk),
		TEST(a_further_function_of_a_module_costs_one_open_and_one_read),
		TEST(unused_functions_and_their_tables_age_out),
		TEST(a_flood_of_new_functions_is_bounded_and_spares_those_in_use),
		TEST(a_library_that_no_stack_has_touched_is_not_even_opened),
		TEST(a_second_mapping_of_a_modules_code_has_its_frames),
		TEST(a_call_through_a_small_number_is_no_marker),
	};

	return cmocka_run_group_tests(tests, set_up_group, tear_down_group);
}
