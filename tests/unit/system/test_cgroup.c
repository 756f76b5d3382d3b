/* tests/unit/system/test_cgroup.c - hierarchies as hosts and containers have them, in a directory
 * that stands in for /proc and /sys. */
#include "profiler/system/cgroup.h"
#include "profiler/system/files.h"
#include "repository/io.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define V1_NONE "9223372036854771712\n"

static char top[64];
static int self;
static struct fr_cgroup cgroup;

/* In place of profiler/proc.c. */
int fr_proc_directory(void)
{
	return self;
}

static void put(const char *path, const char *text)
{
	char folder[256];
	FILE *file;

	snprintf(folder, sizeof(folder), "%s/%.*s", top, (int)(strrchr(path, '/') - path), path);
	fr_close(fr_make_path(folder));
	file = fopen(path, "w");
	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static int make_tree(void **state)
{
	(void)state;
	snprintf(top, sizeof(top), "/tmp/flightrec-test-XXXXXX");
	if (!mkdtemp(top) || chdir(top) || mkdir("self", 0700))
		return -1;
	self = open("self", O_PATH);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
	(void)status, (void)kind, (void)where;
	return remove(path);
}

static int remove_tree(void **state)
{
	(void)state;
	fr_cgroup_close(&cgroup);
	close(self);
	return nftw(top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void expect(uint64_t used, uint64_t limit, uint64_t periods, uint64_t ns)
{
	struct fr_cgroup_figures figures;

	assert_true(fr_cgroup_read(&cgroup, &figures));
	assert_int_equal(figures.memory_used, used);
	assert_int_equal(figures.memory_limit, limit);
	assert_int_equal(figures.throttled_periods, periods);
	assert_int_equal(figures.throttled_ns, ns);
}

static void service_in_a_slice(void)
{
	put("thread-self/cgroup", "0::/a.slice/b:c.service\n");
	put("thread-self/mountinfo",
	    "22 1 0:21 / /proc rw shared:5 - proc proc rw\n"
	    "30 1 0:26 / the\\040groups rw shared:9 - cgroup2 cgroup2 rw\n");
	put("the groups/cpu.stat", "usage_usec 9\n");
	put("the groups/a.slice/memory.max", "5000\n");
	put("the groups/a.slice/memory.current", "700\n");
	put("the groups/a.slice/cpu.max", "60000 200000\n");
	put("the groups/a.slice/cpu.stat", "nr_periods 50\nnr_throttled 10\nthrottled_usec 100\n");
	put("the groups/a.slice/b:c.service/memory.max", "max\n");
	put("the groups/a.slice/b:c.service/memory.current", "300\n");
	put("the groups/a.slice/b:c.service/cpu.max", "50000 100000\n");
	put("the groups/a.slice/b:c.service/cpu.stat", "nr_throttled 99\nthrottled_usec 999\n");
	fr_cgroup_open(&cgroup);
}

static void the_tightest_limit_of_all_ancestors_counts(void **state)
{
	(void)state;
	service_in_a_slice();
	expect(700, 5000, 0, 0);
	put("the groups/a.slice/cpu.stat", "nr_periods 60\nnr_throttled 13\nthrottled_usec 350\n");
	expect(700, 5000, 3, 250000);
	expect(700, 5000, 0, 0);
}

static void a_survey_follows_new_limits_and_moves(void **state)
{
	(void)state;
	service_in_a_slice();
	put("the groups/a.slice/b:c.service/memory.max", "4000\n");
	put("the groups/a.slice/cpu.max", "max 100000\n");
	fr_cgroup_survey(&cgroup);
	expect(300, 4000, 0, 0);
	put("thread-self/cgroup", "0::/other/leaf\n");
	put("the groups/other/memory.max", "max\n");
	put("the groups/other/memory.current", "20\n");
	put("the groups/other/leaf/cpu.stat", "usage_usec 1\n");
	fr_cgroup_survey(&cgroup);
	expect(20, 0, 0, 0);
}

static void memory_high_is_a_limit_too(void **state)
{
	(void)state;
	service_in_a_slice();
	put("the groups/a.slice/memory.max", "max\n");
	put("the groups/a.slice/memory.high", "max\n");
	put("the groups/a.slice/b:c.service/memory.high", "2000\n");
	fr_cgroup_survey(&cgroup);
	expect(300, 2000, 0, 0);
	put("the groups/a.slice/b:c.service/memory.current", "2100\n");
	expect(2100, 2000, 0, 0);
	put("the groups/a.slice/memory.max", "1000\n");
	put("the groups/a.slice/memory.high", "1500\n");
	fr_cgroup_survey(&cgroup);
	expect(700, 1000, 0, 0);
}

static void a_use_above_the_limit_shows_at_once_that_it_was_raised(void **state)
{
	(void)state;
	service_in_a_slice();
	put("the groups/a.slice/memory.max", "9000\n");
	put("the groups/a.slice/memory.current", "6000\n");
	expect(6000, 9000, 0, 0);
}

static void a_container_with_a_namespace_has_its_limit_at_the_top(void **state)
{
	(void)state;
	put("thread-self/cgroup", "0::/\n");
	put("thread-self/mountinfo", "30 1 0:26 / cg ro - cgroup2 cgroup rw,nsdelegate\n"
				     "31 1 0:26 /../.. host ro - cgroup2 cgroup rw\n");
	put("host/memory.max", "1\n");
	put("cg/memory.max", "2048\n");
	put("cg/memory.current", "1024\n");
	fr_cgroup_open(&cgroup);
	expect(1024, 2048, 0, 0);
}

static void a_version_1_container_sees_only_its_part_of_the_hosts_path(void **state)
{
	(void)state;
	put("thread-self/cgroup", "0::/\n5:cpuset:/x\n4:memory:/pod/c1\n3:cpuacct,cpu:/pod/c1\n");
	put("thread-self/mountinfo", "30 1 0:26 / unified ro - cgroup2 cgroup2 rw\n"
				     "31 1 0:27 /pod/c1 m ro - cgroup cgroup rw,memory\n"
				     "32 1 0:27 /pod/c self ro - cgroup cgroup rw,memory\n"
				     "33 1 0:28 /pod/c1 c ro - cgroup cgroup rw,cpu,cpuacct\n"
				     "34 1 0:29 / self ro - cgroup cgroup rw,cpuset\n");
	put("m/memory.limit_in_bytes", V1_NONE);
	put("m/memory.usage_in_bytes", "100\n");
	put("m/memory.stat", "cache 1\nhierarchical_memory_limit 8192\n");
	put("c/cpu.cfs_quota_us", "20000\n");
	put("c/cpu.cfs_period_us", "100000\n");
	put("c/cpu.stat", "nr_periods 5\nnr_throttled 1\nthrottled_time 1000\n");
	fr_cgroup_open(&cgroup);
	put("c/cpu.stat", "nr_periods 9\nnr_throttled 5\nthrottled_time 1700\n");
	expect(100, 8192, 4, 700);
	put("m/memory.stat", "hierarchical_memory_limit " V1_NONE);
	fr_cgroup_survey(&cgroup);
	expect(100, 0, 0, 0);
}

static void without_a_mount_there_are_no_figures(void **state)
{
	struct fr_cgroup_figures figures;

	(void)state;
	put("thread-self/cgroup", "0::/a\n");
	put("thread-self/mountinfo", "22 1 0:21 / /proc rw - proc proc rw\nnonsense\n - \n");
	fr_cgroup_open(&cgroup);
	assert_false(fr_cgroup_read(&cgroup, &figures));
}

#define IN_A_TREE(test) cmocka_unit_test_setup_teardown(test, make_tree, remove_tree)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_A_TREE(the_tightest_limit_of_all_ancestors_counts),
		IN_A_TREE(a_survey_follows_new_limits_and_moves),
		IN_A_TREE(memory_high_is_a_limit_too),
		IN_A_TREE(a_use_above_the_limit_shows_at_once_that_it_was_raised),
		IN_A_TREE(a_container_with_a_namespace_has_its_limit_at_the_top),
		IN_A_TREE(a_version_1_container_sees_only_its_part_of_the_hosts_path),
		IN_A_TREE(without_a_mount_there_are_no_figures),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
