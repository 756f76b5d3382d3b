/* profiler/system/perf.c - see perf.h. */
#include "profiler/system/perf.h"

#include "profiler/proc.h"
#include "storage/clock.h"
#include "storage/error.h"
#include "storage/memory.h"
#include "storage/units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CLOCK_TRIES 5

static struct perf_event_attr attributes_of(const struct fr_perf *perf, enum fr_perf_kind kind)
{
	bool major = kind == FR_PERF_MAJOR, idle = kind == FR_PERF_IDLE;

	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = major ? PERF_COUNT_SW_PAGE_FAULTS_MAJ : PERF_COUNT_SW_PAGE_FAULTS_MIN,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | (major ? PERF_SAMPLE_CPU : 0),
		.disabled = idle,
		.inherit = !idle,
		.inherit_thread = !idle && perf->threads_only,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.mmap = major,
		.mmap_data = major,
		.comm = major,
		.task = major,
		.sample_id_all = major,
		.use_clockid = perf->takes_clock,
		.clockid = perf->takes_clock ? CLOCK_MONOTONIC : 0,
	};
}

static int open_event(const struct perf_event_attr *attributes, pid_t tid, int cpu)
{
	long fd = syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

int fr_perf_open(const struct fr_perf *perf, enum fr_perf_kind kind, pid_t tid, int cpu)
{
	struct perf_event_attr attributes = attributes_of(perf, kind);

	return open_event(&attributes, tid, cpu);
}

/* The time that the kernel gave the latest fault at that address; 0 if there is none. The ring is
 * too new to have wrapped. */
static uint64_t time_of_fault(const struct perf_event_mmap_page *ring, size_t page, void *address)
{
	const struct fr_perf_sample *samples = (const void *)((const char *)ring + page);
	/* Written on this thread, so there is nothing to order. */
	size_t count = FR_MIN(*(const volatile __u64 *)&ring->data_head, page) / sizeof(*samples);

	while (count--)
		if (samples[count].address == (uintptr_t)address)
			return samples[count].time;
	return 0;
}

/* Takes faults between two readings of our clock, and believes the closest pair. Even the clock
 * that we asked for is off in a time namespace, which perf events know nothing of. */
static void compare_clocks(struct fr_perf *perf, const struct perf_event_mmap_page *ring,
			   size_t page)
{
	char *fresh = fr_pages_alloc(CLOCK_TRIES * page);
	int64_t closest = INT64_MAX;

	for (size_t i = 0; fresh && i < CLOCK_TRIES; i++) {
		int64_t before = fr_now(), after, stamp;

		*(volatile char *)&fresh[i * page] = 1;
		after = fr_now();
		stamp = (int64_t)time_of_fault(ring, page, &fresh[i * page]);
		if (!stamp || after - before >= closest)
			continue;
		closest = after - before;
		if (stamp + perf->offset < before || stamp + perf->offset > after)
			perf->offset = before + closest / 2 - stamp;
	}
	fr_pages_free(fresh, CLOCK_TRIES * page);
}

static int measure_offset(struct fr_perf *perf)
{
	struct perf_event_attr attributes = attributes_of(perf, FR_PERF_MINOR);
	size_t page = (size_t)getpagesize();
	void *ring;
	int fd, err = 0;

	attributes.inherit = attributes.inherit_thread = 0;
	fd = open_event(&attributes, 0, -1);
	if (fd < 0)
		return fr_perf_explain_open(fd);
	ring = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED) {
		err = fr_perf_explain_map(-errno, 2 * page);
	} else {
		compare_clocks(perf, ring, page);
		munmap(ring, 2 * page);
	}
	close(fd);
	return err;
}

void fr_perf_keep_time(struct fr_perf *perf)
{
	if (!perf->takes_clock)
		measure_offset(perf);
}

int fr_perf_probe(struct fr_perf *perf)
{
	/* A kernel refuses an attribute that it does not know with one of these two errors. */
	for (int age = 0;; age++) {
		int fd;

		*perf = (struct fr_perf){ .threads_only = age < 1, .takes_clock = age < 2 };
		fd = fr_perf_open(perf, FR_PERF_MAJOR, 0, -1);
		if (fd >= 0) {
			close(fd);
			return measure_offset(perf);
		}
		if (!perf->takes_clock || (fd != -EINVAL && fd != -E2BIG))
			return fr_perf_explain_open(fd);
	}
}

static long kernel_setting(const char *path)
{
	char text[FR_PROC_TEXT_MAX];

	fr_proc_read(0, path, text);
	return strtol(text, NULL, 10);
}

int fr_perf_explain_open(int err)
{
	long paranoid = kernel_setting("../sys/kernel/perf_event_paranoid");
	bool refused = err == -EACCES || err == -EPERM;

	/* Only some distributions' kernels have a level above 2, and they answer EACCES. */
	if (err == -EACCES && paranoid > 2)
		return fr_fail(
			err,
			"kernel.perf_event_paranoid is %ld, which forbids perf events; set it "
			"to 2 with sysctl",
			paranoid);
	if ((refused || err == -ENOSYS) && prctl(PR_GET_SECCOMP) != 0)
		return fr_fail(
			err,
			"perf_event_open was refused (%s) under a seccomp filter; allow that "
			"call in the container's profile or in SystemCallFilter=",
			strerrorname_np(-err));
	if (refused)
		return fr_fail(
			err,
			"perf_event_open was refused (%s) although kernel.perf_event_paranoid "
			"is %ld; allow perf events in the security policy, such as SELinux's",
			strerrorname_np(-err), paranoid);
	if (err == -ENOSYS || err == -ENOENT || err == -ENODEV)
		return fr_fail(err,
			       "this kernel has no software perf events; use one that was built "
			       "with CONFIG_PERF_EVENTS");
	if (err == -EMFILE || err == -ENFILE)
		return fr_fail(err, "no descriptor is left for a perf event; raise %s",
			       err == -EMFILE ? "RLIMIT_NOFILE (ulimit -n)" : "fs.file-max");
	return fr_fail_errno(err, "perf_event_open failed");
}

int fr_perf_explain_map(int err, size_t least)
{
	char needed[FR_UNITS_MAX], allowed[FR_UNITS_MAX];
	struct rlimit limit;

	if (err != -EPERM || getrlimit(RLIMIT_MEMLOCK, &limit))
		return fr_fail_errno(err, "cannot map a buffer for perf events");
	return fr_fail(
		err,
		"perf events need %s of locked memory, but RLIMIT_MEMLOCK is %s and this "
		"user's kernel.perf_event_mlock_kb (%ld for each processor) is used up; raise "
		"either (ulimit -l, LimitMEMLOCK=)",
		fr_spell_size(least, needed), fr_spell_size(limit.rlim_cur, allowed),
		kernel_setting("../sys/kernel/perf_event_mlock_kb"));
}
