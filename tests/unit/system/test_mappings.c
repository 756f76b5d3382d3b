/* tests/unit/system/test_mappings.c - the list of mappings, against a model with an entry a page.
 */
#include "profiler/system/mappings.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

#define PAGE 4096
#define PAGES 64

static void a_new_mapping_replaces_exactly_what_it_covers(void **state)
{
	static const char *const names[] = { "/a", "/b/a", "/c d", "[heap]" };
	struct {
		const char *name;
		uint64_t offset;
	} model[PAGES] = { 0 };
	struct fr_mappings list = { 0 };
	unsigned seed = 5;

	(void)state;
	for (int round = 0; round < 3000; round++) {
		uint64_t first = (uint64_t)rand_r(&seed) % PAGES;
		uint64_t end = first + 1 + (uint64_t)rand_r(&seed) % FR_MIN(PAGES - first, 12);
		uint64_t offset = (uint64_t)rand_r(&seed) * PAGE;
		const char *name = names[(size_t)rand_r(&seed) % FR_COUNT(names)];

		fr_mappings_add(&list,
				(struct fr_mapping){ first * PAGE, end * PAGE, offset, 0, false },
				name);
		for (uint64_t page = first; page < end; page++) {
			model[page].name = name;
			model[page].offset = offset + (page - first) * PAGE;
		}
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct fr_mapping *found = fr_mappings_find(&list, page * PAGE);

			assert_int_equal(found != NULL, model[page].name != NULL);
			if (!found || !model[page].name)
				continue;
			assert_ptr_equal(found, fr_mappings_find(&list, page * PAGE + PAGE - 1));
			assert_int_equal(found->offset + page * PAGE - found->start,
					 model[page].offset);
			if (*model[page].name == '/')
				assert_string_equal(fr_mapping_path(&list, found),
						    model[page].name);
			else
				assert_null(fr_mapping_path(&list, found));
		}
	}
	fr_mappings_free(&list);
}

static void anonymous_memory_is_no_file_whatever_the_kernel_calls_it(void **state)
{
	static const char *const names[] = {
		"",
		"//anon",
		"[stack]",
		"/dev/zero (deleted)",
		"/SYSV00000000 (deleted)",
		"/anon_hugepage (deleted)",
		"anon_inode:[perf_event]",
		"[anon:arena]",
	};
	struct fr_mappings list = { 0 };

	(void)state;
	for (size_t i = 0; i < FR_COUNT(names); i++) {
		fr_mappings_add(&list, (struct fr_mapping){ .end = PAGE }, names[i]);
		assert_null(fr_mapping_path(&list, fr_mappings_find(&list, 0)));
	}
	fr_mappings_free(&list);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_mapping_replaces_exactly_what_it_covers),
		cmocka_unit_test(anonymous_memory_is_no_file_whatever_the_kernel_calls_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
