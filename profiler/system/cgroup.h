/* profiler/system/cgroup.h - the memory limit and CPU quota that bind this process.
 *
 * A limit may be set on any ancestor of the process's own cgroup, and is then measured against
 * that ancestor's use. So each controller is read at the level that has the tightest limit, or,
 * without any, at the innermost level that has the controller.
 *
 * Threads: one of ours at a time.
 * Signals: not safe.
 */
#ifndef FR_CGROUP_H
#define FR_CGROUP_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct fr_controller {
	int mount;	     /* Kept open, so that a chroot does not hide it. */
	int figures;	     /* The file that is read each time. */
	uint64_t identity;   /* Of that file. */
	bool unified;	     /* cgroup v2 */
	char root[PATH_MAX]; /* The cgroup that is the mount's top. */
};

struct fr_cgroup {
	struct fr_controller memory, cpu;
	uint64_t memory_limit;
	bool has_quota;
	uint64_t throttled_periods, throttled_ns; /* The totals when last read. */
};

struct fr_cgroup_figures {
	uint64_t memory_used, memory_limit;	  /* The limit is 0 if there is none. */
	uint64_t throttled_periods, throttled_ns; /* Since the last reading. */
};

/* Finds the mounts, and surveys. */
void fr_cgroup_open(struct fr_cgroup *cgroup);

/* Notices new limits, and that the process was moved. Costs several times what a reading does. */
void fr_cgroup_survey(struct fr_cgroup *cgroup);

/* False if the process sees neither controller. */
bool fr_cgroup_read(struct fr_cgroup *cgroup, struct fr_cgroup_figures *out);
void fr_cgroup_close(struct fr_cgroup *cgroup);

#endif
