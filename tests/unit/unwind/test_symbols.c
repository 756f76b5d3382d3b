/* tests/unit/unwind/test_symbols.c - names of functions, judged by nm and c++filt. */
#include "checkpoint/unwind/demangle.h"
#include "checkpoint/unwind/symbols.h"
#include "storage/memory.h"
#include "storage/text.h"
#include "tests/unit/unwind/support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct fr_symbols symbols;
static int reads_until_truncation;

long fr_hook(const char *name)
{
	if (!strcmp(name, "file-read") && reads_until_truncation && !--reads_until_truncation)
		assert_int_equal(truncate(scratch_path("cut.so"), 1000), 0);
	return 0;
}

struct place {
	uint32_t number;
	struct fr_module module;
	uint64_t offset;
};

static struct fr_function find(const struct place *place)
{
	struct fr_function function;

	fr_symbols_find(&symbols, place->number, &place->module, place->offset, &function);
	return function;
}

static void assert_named(const struct place *place, const char *name)
{
	struct fr_function function = find(place);

	assert_non_null(function.name);
	assert_string_equal(function.name, name);
}

static struct place place_of(const void *address)
{
	uint32_t numbers[64], count = fr_modules_note_loaded(numbers, 64);
	struct place place = { 0 };

	while (count-- &&
	       (uintptr_t)address - place.module.start >= place.module.end - place.module.start) {
		place.number = numbers[count];
		place.module = module_of(place.number);
	}
	place.offset = (uintptr_t)address - place.module.bias;
	return place;
}

/* In the static function of a plugin that is no longer loaded. */
static struct place place_in(const char *path)
{
	struct plugin plugin = load_plugin(path);
	struct place place = place_of((const void *)fr_frame_address(frame_in(plugin)));

	dlclose(plugin.handle);
	return place;
}

static struct place place_in_copy(const char *plugin, const char *copy)
{
	copy_file(plugin_path(plugin), scratch_path(copy));
	return place_in(scratch_path(copy));
}

/* At the first and last byte of each function, our name must be one that nm has at its start. */
static void assert_agrees_with_nm(struct place place, const char *table)
{
	FILE *listing = output_of((const char *[]){ "nm", "-Sn", table, place.module.path, NULL });
	char line[4096], *rest;
	bool matched = true;
	uint64_t previous = 0;

	while (fgets(line, sizeof(line), listing)) {
		uint64_t start = strtoull(line, &rest, 16), size = strtoull(rest, &rest, 16);

		if (rest != line + 33 || !strchr("TtWi", rest[1]))
			continue;
		rest[3 + strcspn(rest + 3, "@\n")] = '\0';
		assert_true(matched || start == previous);
		matched &= start == previous;
		previous = start;
		place.offset = start + size - 1;
		assert_int_equal(find(&place).start, start);
		place.offset = start;
		assert_non_null(find(&place).name);
		matched |= !strcmp(find(&place).name, rest + 3);
	}
	fclose(listing);
	assert_true(matched && previous);
}

static void names_from_symtab_agree_with_nm(void **state)
{
	(void)state;
	assert_agrees_with_nm(place_in(plugin_path("one")), "--defined-only");
	assert_agrees_with_nm(place_in(plugin_path("plain_one")), "--defined-only");
}

static void names_from_dynsym_agree_with_nm(void **state)
{
	(void)state;
	fr_symbols_free(&symbols);
	symbols.debug_root = "/nonexistent";
	assert_agrees_with_nm(place_of((const void *)getppid), "--dynamic");
	fr_symbols_free(&symbols);
	symbols.debug_root = NULL;
}

static void a_file_linked_by_lld_is_walked_and_named(void **state)
{
	(void)state;
	if (access(plugin_path("lld"), R_OK))
		skip();
	assert_agrees_with_nm(place_in(plugin_path("lld")), "--defined-only");
	assert_true(traces_agree());
}

static void the_public_alias_is_preferred(void **state)
{
	struct plugin plugin = load_plugin(plugin_path("one"));
	void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
	struct place place = place_of(dlsym(plugin.handle, "__plugin_aliased"));

	(void)state;
	assert_named(&place, "plugin_aliased");
	place = place_of(dlsym(libc, "__read"));
	assert_named(&place, "read");
	place = place_of(dlsym(libc, "__libc_free"));
	assert_named(&place, "free");
	dlclose(plugin.handle);
}

static void a_stripped_function_has_its_start_and_no_name(void **state)
{
	const char *builds[] = { "one", "lld" };

	(void)state;
	for (size_t i = 0; i < FR_COUNT(builds) && !access(plugin_path(builds[i]), R_OK); i++) {
		struct place place = place_in_copy(builds[i], "stripped.so");
		uint64_t start = find(&place).start;

		assert_true(start < place.offset);
		fclose(output_of((const char *[]){ "strip", place.module.path, NULL }));
		assert_null(find(&place).name);
		assert_int_equal(find(&place).start, start);
		place.offset = 16;
		assert_null(find(&place).name);
		assert_int_equal(find(&place).start, 16);
	}
}

static void a_file_with_another_build_id_is_refused(void **state)
{
	struct place place = place_in_copy("one", "upgraded.so");

	(void)state;
	assert_named(&place, "work_one");
	copy_file(plugin_path("two"), place.module.path);
	assert_null(find(&place).name);
	fr_symbols_free(&symbols);
	assert_int_equal(find(&place).start, place.offset);
	copy_file(plugin_path("one"), place.module.path);
	assert_named(&place, "work_one");
}

/* Runs in the scratch directory, with $1 and $2 two builds of the plugin. */
static void run_script(const char *script, const char *kind)
{
	char command[1024];

	snprintf(command, sizeof(command),
		 "cd %s; set -- %s/plugin_%sone.so %s/plugin_%stwo.so; %s", scratch_path(""),
		 PLUGIN_DIR, kind, PLUGIN_DIR, kind, script);
	fclose(output_of((const char *[]){ "sh", "-ec", command, NULL }));
	fr_symbols_free(&symbols);
}

/* In a stripped copy. Beside it, right.debug is its debug file, and wrong.debug another build's. */
static struct place place_in_split(const char *kind)
{
	static char root[FR_MODULE_PATH_MAX];

	run_script("rm -rf lib root; mkdir -p lib/.debug root$PWD/lib;"
		   "objcopy --only-keep-debug $1 split.debug; objcopy --only-keep-debug $2 "
		   "wrong.debug;"
		   "objcopy --strip-all --add-gnu-debuglink=split.debug $1 lib/split.so;"
		   "mv split.debug right.debug; ln -sf lib/split.so link.so",
		   kind);
	snprintf(root, sizeof(root), "%s", scratch_path("root"));
	symbols.debug_root = root;
	return place_in(scratch_path("link.so"));
}

static void assert_only_the_right_one_counts(const struct place *place, const char *path)
{
	char script[512];

	for (int right = 0; right < 2; right++) {
		snprintf(script, sizeof(script), "install -D %s.debug %s",
			 right ? "right" : "wrong", path);
		run_script(script, "");
		if (right)
			assert_named(place, "work_one");
		else
			assert_null(find(place).name);
	}
	snprintf(script, sizeof(script), "rm %s", path);
	run_script(script, "");
	assert_null(find(place).name);
}

static void a_debug_file_is_found_by_build_id_even_if_the_module_is_gone(void **state)
{
	struct place place = place_in_split("");
	const char *path =
		"root/.build-id/$(readelf -n $1 | sed -n 's|.*Build ID: \\(..\\)|\\1/|p')"
		".debug";

	(void)state;
	assert_only_the_right_one_counts(&place, path);
	run_script("rm lib/split.so", "");
	assert_only_the_right_one_counts(&place, path);
	symbols.debug_root = NULL;
}

static void a_debug_link_is_followed_and_checked_by_build_id_or_else_by_crc(void **state)
{
	const char *kinds[] = { "", "plain_" };
	const char *paths[] = { "split.debug", "lib/split.debug", "lib/.debug/split.debug",
				"root$(pwd -P)/lib/split.debug" };

	(void)state;
	for (size_t kind = 0; kind < FR_COUNT(kinds); kind++) {
		struct place place = place_in_split(kinds[kind]);

		for (size_t i = 0; i < FR_COUNT(paths); i++)
			assert_only_the_right_one_counts(&place, paths[i]);
		run_script("cp right.debug split.debug; echo >>split.debug", "");
		assert_int_equal(find(&place).name != NULL, place.module.build_id_size > 0);
		run_script("rm split.debug", "");
	}
	symbols.debug_root = NULL;
}

static void debians_debug_file_names_the_static_functions_of_libc(void **state)
{
	struct place place;
	char path[128];
	struct fr_text text = fr_text_in(path, sizeof(path));

	(void)state;
	take_ours();
	place = place_of((const void *)fr_frame_address(trace.frames[trace.walk.count - 3]));
	fr_text_add(&text, "/usr/lib/debug/.build-id/");
	fr_text_add_hex(&text, place.module.build_id, 1);
	fr_text_add(&text, "/");
	fr_text_add_hex(&text, place.module.build_id + 1, place.module.build_id_size - 1);
	fr_text_add(&text, ".debug");
	if (access(path, R_OK))
		skip(); /* It is in libc6-dbg. */
	fr_symbols_free(&symbols);
	assert_named(&place, "__libc_start_call_main");
}

static void a_deleted_executable_is_still_named(void **state)
{
	struct place place = place_of((const void *)place_of);

	(void)state;
	snprintf(place.module.path, sizeof(place.module.path), "%s", scratch_path("gone"));
	assert_named(&place, "place_of");
}

static void the_vdso_is_named_without_a_file(void **state)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD), *function;
	struct place place;

	(void)state;
	if (!vdso)
		skip();
	function = dlsym(vdso, "__vdso_clock_getres");
	place = place_of(function ? function : dlsym(vdso, "__kernel_clock_getres"));
	assert_named(&place, function ? "clock_getres" : "__kernel_clock_getres");
}

static void a_fifo_in_place_of_the_file_is_not_waited_for(void **state)
{
	struct place place = place_in_copy("one", "fifo.so");

	(void)state;
	unlink(place.module.path);
	assert_int_equal(mkfifo(place.module.path, 0600), 0);
	assert_null(find(&place).name);
}

static int lowest_free_descriptor(void)
{
	int fd = open("/dev/null", O_RDONLY);

	close(fd);
	return fd;
}

static void a_file_cut_short_at_any_read_gives_no_name_and_is_closed(void **state)
{
	struct place place = place_in_copy("one", "cut.so");
	int free_before = lowest_free_descriptor(), reads = 0;
	struct fr_function function;

	(void)state;
	do {
		copy_file(plugin_path("one"), place.module.path);
		fr_symbols_free(&symbols);
		reads_until_truncation = ++reads;
		function = find(&place);
		assert_int_equal(function.name != NULL, reads_until_truncation != 0);
	} while (!function.name);
	reads_until_truncation = 0;
	assert_true(reads > 10);
	assert_int_equal(lowest_free_descriptor(), free_before);
}

static void a_damaged_file_never_faults(void **state)
{
	struct place place = place_in_copy("one", "damaged.so");
	int fd = open(place.module.path, O_RDWR);
	off_t size = lseek(fd, 0, SEEK_END);
	unsigned unnamed = 0;

	(void)state;
	for (off_t at = 0; at + 4 <= size; at += 4) {
		uint32_t old, damage = (uint32_t)next_random() >> next_random() % 32;
		struct fr_function function;

		assert_int_equal(pread(fd, &old, 4, at), 4);
		assert_int_equal(pwrite(fd, &damage, 4, at), 4);
		fr_symbols_free(&symbols);
		function = find(&place);
		assert_true(function.start <= place.offset);
		unnamed += !function.name;
		assert_int_equal(pwrite(fd, &old, 4, at), 4);
	}
	close(fd);
	assert_true(unnamed > 0);
}

static void cxx_names_agree_with_cxxfilt(void **state)
{
	const char *names[] = { "_ZN3app6Server6handleERKNS_7RequestE",
				"_ZNKSt6vectorIiSaIiEE4sizeEv",
				"_ZN12_GLOBAL__N_14workEi",
				"_Z3maxIiET_S0_S0_",
				"_ZZ4mainENKUlvE_clEv",
				"_Z4stepi.cold" };
	char ours[256], theirs[256];

	(void)state;
	for (size_t i = 0; i < FR_COUNT(names); i++) {
		FILE *output = output_of((const char *[]){ "c++filt", "-pi", names[i], NULL });

		assert_non_null(fgets(theirs, sizeof(theirs), output));
		fclose(output);
		theirs[strcspn(theirs, "\n")] = '\0';
		assert_true(fr_demangle(names[i], ours, sizeof(ours)));
		assert_string_equal(ours, theirs);
	}
}

static void rust_names_lose_their_hashes(void **state)
{
	char name[64];

	(void)state;
	assert_true(fr_demangle("_ZN4core3fmt5write17h0123456789abcdefE", name, sizeof(name)));
	assert_string_equal(name, "core::fmt::write");
	assert_true(fr_demangle("_RNvNtCs1234_7mycrate3foo3bar", name, sizeof(name)));
	assert_string_equal(name, "mycrate::foo::bar");
}

static void plain_names_are_not_demangled_and_long_ones_are_cut(void **state)
{
	const char *plain[] = { "", "i", "main", "_start", "_Z", "_Run", "_ZN3app" };
	char name[8];

	(void)state;
	for (size_t i = 0; i < FR_COUNT(plain); i++)
		assert_false(fr_demangle(plain[i], name, sizeof(name)));
	assert_true(fr_demangle("_ZN3app6Server6handleEv", name, sizeof(name)));
	assert_string_equal(name, "app::Se");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_from_symtab_agree_with_nm),
		cmocka_unit_test(names_from_dynsym_agree_with_nm),
		cmocka_unit_test(a_file_linked_by_lld_is_walked_and_named),
		cmocka_unit_test(the_public_alias_is_preferred),
		cmocka_unit_test(a_stripped_function_has_its_start_and_no_name),
		cmocka_unit_test(a_file_with_another_build_id_is_refused),
		cmocka_unit_test(a_debug_file_is_found_by_build_id_even_if_the_module_is_gone),
		cmocka_unit_test(a_debug_link_is_followed_and_checked_by_build_id_or_else_by_crc),
		cmocka_unit_test(debians_debug_file_names_the_static_functions_of_libc),
		cmocka_unit_test(a_deleted_executable_is_still_named),
		cmocka_unit_test(the_vdso_is_named_without_a_file),
		cmocka_unit_test(a_fifo_in_place_of_the_file_is_not_waited_for),
		cmocka_unit_test(a_file_cut_short_at_any_read_gives_no_name_and_is_closed),
		cmocka_unit_test(a_damaged_file_never_faults),
		cmocka_unit_test(cxx_names_agree_with_cxxfilt),
		cmocka_unit_test(rust_names_lose_their_hashes),
		cmocka_unit_test(plain_names_are_not_demangled_and_long_ones_are_cut),
	};

	return cmocka_run_group_tests(tests, set_up_group, tear_down_group);
}
