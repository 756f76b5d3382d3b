/* tests/unit/unwind/test_modules.c - module numbers, and the list of modules in a region. */
#include "storage/memory.h"
#include "storage/text.h"
#include "tests/unit/unwind/support.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t region[8192];

/* Runs once at that hook, as a signal handler might. */
static const char *interrupt_at;
static void (*interruption)(void);

long fr_hook(const char *name)
{
	if (interrupt_at && !strcmp(name, interrupt_at)) {
		interrupt_at = NULL;
		interruption();
	}
	return 0;
}

static uint32_t number_by_visiting(const char *path)
{
	struct plugin plugin = load_plugin(path);
	uint32_t number = fr_frame_module(frame_in(plugin));

	if (!traces_agree())
		number = 0;
	dlclose(plugin.handle);
	return number;
}

static void the_executable_is_first_with_its_real_path_and_build_id(void **state)
{
	char path[PATH_MAX], line[256], room[128];
	struct fr_text id = fr_text_in(room, sizeof(room));
	struct fr_module module;
	bool listed = false;
	uint32_t number;
	FILE *notes;

	(void)state;
	assert_int_equal(fr_modules_note_loaded(&number, 1), 1);
	module = module_of(number);
	assert_string_equal(module.path, realpath("/proc/self/exe", path));
	assert_in_range((uintptr_t)module_of, module.start, module.end);
	assert_int_equal(module.bias, _r_debug.r_map->l_addr);
	assert_true(module.build_id_size > 0);
	fr_text_add(&id, "Build ID: ");
	fr_text_add_hex(&id, module.build_id, module.build_id_size);
	fr_text_add(&id, "\n");
	notes = output_of((const char *[]){ "readelf", "-n", path, NULL });
	while (fgets(line, sizeof(line), notes))
		listed |= strstr(line, room) != NULL;
	fclose(notes);
	assert_true(listed);
}

static void a_module_has_the_same_number_in_a_survey_and_in_a_walk(void **state)
{
	uint32_t numbers[64], before = fr_modules_note_loaded(numbers, 64);
	struct plugin plugin = load_plugin(plugin_path("one"));

	(void)state;
	assert_int_equal(fr_modules_note_loaded(numbers, 64), before + 1);
	assert_int_equal(numbers[before], fr_frame_module(frame_in(plugin)));
	dlclose(plugin.handle);
}

static void a_plugin_keeps_its_number_at_another_address(void **state)
{
	uint32_t number = number_by_visiting(plugin_path("one"));
	struct fr_module old = module_of(number);
	void *squatter = mmap((void *)old.start, old.end - old.start, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	(void)state;
	assert_int_equal(number_by_visiting(plugin_path("one")), number);
	assert_int_not_equal(module_of(number).start, old.start);
	munmap(squatter, old.end - old.start);
}

static void another_build_at_the_same_path_gets_its_own_number_and_rules(void **state)
{
	const char *path = scratch_path("swapped.so");
	uint32_t numbers[2];

	(void)state;
	copy_file(plugin_path("one"), path);
	numbers[0] = number_by_visiting(path);
	copy_file(plugin_path("two"), path);
	numbers[1] = number_by_visiting(path);
	assert_true(numbers[0] && numbers[1]);
	assert_int_not_equal(numbers[0], numbers[1]);
}

static void without_build_ids_another_build_still_gets_its_own_rules(void **state)
{
	const char *path = scratch_path("plain.so");

	(void)state;
	copy_file(plugin_path("plain_one"), path);
	assert_int_not_equal(number_by_visiting(path), 0);
	copy_file(plugin_path("plain_two"), path);
	assert_int_not_equal(number_by_visiting(path), 0);
}

static void *load_in_a_loop(void *name)
{
	uint32_t number = number_by_visiting(plugin_path(name));

	for (int round = 0; round < FR_MODULES_MAX; round++)
		if (number_by_visiting(plugin_path(name)) != number)
			return NULL;
	return (void *)(uintptr_t)number;
}

static void plugins_loaded_in_a_loop_by_two_threads_keep_their_numbers(void **state)
{
	pthread_t thread;
	void *mine, *theirs;

	(void)state;
	assert_int_equal(pthread_create(&thread, NULL, load_in_a_loop, "two"), 0);
	mine = load_in_a_loop("one");
	pthread_join(thread, &theirs);
	assert_true(mine && theirs && mine != theirs);
}

static void a_relative_path_is_resolved_even_after_a_change_of_directory(void **state)
{
	char home[PATH_MAX], path[PATH_MAX];
	struct plugin plugin;

	(void)state;
	copy_file(plugin_path("one"), scratch_path("relative.so"));
	assert_non_null(getcwd(home, sizeof(home)));
	assert_int_equal(chdir(scratch_path("")), 0);
	plugin = load_plugin("./relative.so");
	assert_int_equal(chdir(home), 0);
	assert_string_equal(module_of(fr_frame_module(frame_in(plugin))).path,
			    realpath(scratch_path("relative.so"), path));
	dlclose(plugin.handle);
}

static uint32_t inner_number;

static void survey_last(void)
{
	uint32_t numbers[64];

	inner_number = numbers[fr_modules_note_loaded(numbers, 64) - 1];
}

static void two_that_meet_a_module_at_once_agree_on_its_number(void **state)
{
	struct plugin contested;
	uint32_t number;

	(void)state;
	copy_file(plugin_path("one"), scratch_path("contested.so"));
	contested = load_plugin(scratch_path("contested.so"));
	interrupt_at = "module-filled";
	interruption = survey_last;
	number = fr_frame_module(frame_in(contested));
	assert_int_not_equal(number, 0);
	assert_int_equal(number, inner_number);
	dlclose(contested.handle);
}

static bool readable_inside;

static void publish_and_read(void)
{
	struct fr_module module;

	fr_modules_publish(region, sizeof(region), 1);
	readable_inside = fr_modules_read(region, sizeof(region), 1, &module);
}

static void publishing_does_not_wait_for_an_interrupted_publisher(void **state)
{
	struct fr_module module;

	(void)state;
	memset(region, 0, sizeof(region));
	interrupt_at = "module-written";
	interruption = publish_and_read;
	fr_modules_publish(region, sizeof(region), 1);
	assert_true(readable_inside);
	assert_true(fr_modules_read(region, sizeof(region), 1, &module));
}

static void a_module_is_left_out_unless_it_fits(void **state)
{
	static const uint64_t zeros[FR_COUNT(region)];
	struct fr_module module;
	size_t size = 0;

	(void)state;
	do {
		assert_true(++size < sizeof(region));
		memset(region, 0, sizeof(region));
		fr_modules_publish(region, size, 1);
		assert_int_equal(memcmp((char *)region + size, zeros, sizeof(region) - size), 0);
	} while (!fr_modules_read(region, size, 1, &module));
	fr_modules_publish(region, size, 2);
	assert_false(fr_modules_read(region, size, 2, &module));
	assert_true(fr_modules_read(region, size, 1, &module));
}

static void unknown_numbers_are_ignored(void **state)
{
	const uint32_t numbers[] = { 0, FR_MODULES_MAX - 1, FR_MODULES_MAX, UINT32_MAX };
	struct fr_module module;

	(void)state;
	memset(region, 0, sizeof(region));
	for (size_t i = 0; i < FR_COUNT(numbers); i++) {
		fr_modules_publish(region, sizeof(region), numbers[i]);
		assert_false(fr_modules_read(region, sizeof(region), numbers[i], &module));
	}
}

static void a_damaged_region_gives_the_right_module_or_none(void **state)
{
	struct fr_module right = module_of(1), got;
	unsigned refused = 0;

	(void)state;
	memset(region, 0, sizeof(region));
	fr_modules_publish(region, sizeof(region), 1);
	for (size_t bit = 0; bit < 8 * sizeof(region); bit++) {
		region[bit / 64] ^= (uint64_t)1 << bit % 64;
		if (fr_modules_read(region, sizeof(region), 1, &got)) {
			assert_memory_equal(&got, &right, offsetof(struct fr_module, path));
			assert_string_equal(got.path, right.path);
		} else {
			refused++;
		}
		region[bit / 64] ^= (uint64_t)1 << bit % 64;
	}
	assert_true(refused > 0);
	for (size_t i = 0; i < FR_COUNT(region); i++)
		region[i] = next_random() & 0x0001ffff0001ffff;
	for (uint32_t number = 0; number < FR_MODULES_MAX; number++) {
		fr_modules_publish(region, sizeof(region), number);
		assert_false(fr_modules_read(region, sizeof(region), number, &got));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_executable_is_first_with_its_real_path_and_build_id),
		cmocka_unit_test(a_module_has_the_same_number_in_a_survey_and_in_a_walk),
		cmocka_unit_test(a_plugin_keeps_its_number_at_another_address),
		cmocka_unit_test(another_build_at_the_same_path_gets_its_own_number_and_rules),
		cmocka_unit_test(without_build_ids_another_build_still_gets_its_own_rules),
		cmocka_unit_test(plugins_loaded_in_a_loop_by_two_threads_keep_their_numbers),
		cmocka_unit_test(a_relative_path_is_resolved_even_after_a_change_of_directory),
		cmocka_unit_test(two_that_meet_a_module_at_once_agree_on_its_number),
		cmocka_unit_test(publishing_does_not_wait_for_an_interrupted_publisher),
		cmocka_unit_test(a_module_is_left_out_unless_it_fits),
		cmocka_unit_test(unknown_numbers_are_ignored),
		cmocka_unit_test(a_damaged_region_gives_the_right_module_or_none),
	};

	return cmocka_run_group_tests(tests, set_up_group, tear_down_group);
}
