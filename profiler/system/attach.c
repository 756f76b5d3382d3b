/* profiler/system/attach.c - see attach.h. */
#include "profiler/system/attach.h"

#include "profiler/knobs.h"
#include "profiler/proc.h"
#include "profiler/roster.h"
#include "profiler/system/thread_load.h"
#include "repository/io.h"
#include "storage/error.h"
#include "storage/map.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define ROUNDS_MAX 8
/* For minor faults; major ones are slower, and get a quarter. The largest is what the kernel lets
 * any user lock for each processor, and holds about 10,000 faults. */
#define RING_MAX (512 * FR_KIB)
#define RING_MIN (64 * FR_KIB)
#define RINGS_MAX (8 * FR_MIB)

struct event {
	int fd;
	int cpu;
};

struct search {
	struct fr_map seen;
	struct fr_bytes found; /* The tids that the latest look added. */
	size_t kinds;
};

static const struct event *events_of(const struct fr_attachment *attachment, size_t *count)
{
	*count = attachment->events.size / sizeof(struct event);
	return (const void *)attachment->events.data;
}

size_t fr_attachment_descriptors(const struct fr_attachment *attachment)
{
	return attachment->rings.count + attachment->events.size / sizeof(struct event);
}

/* Not from the roster, which may be a second behind. Returns their number, or a negative errno. */
static long find_new_threads(struct search *search)
{
	int tasks = fr_proc_open_file("task");
	struct fr_listing listing;
	const char *name;

	if (tasks < 0)
		return fr_fail_errno(tasks,
				     "cannot list the threads in /proc, which must be mounted");
	fr_bytes_clear(&search->found);
	for (fr_listing_open(&listing, tasks); (name = fr_listing_next(&listing));) {
		pid_t tid = (pid_t)strtol(name, NULL, 10);
		uint64_t *seen = fr_map_at(&search->seen, (uint64_t)tid);
		struct fr_author author = { 0 };

		search->found.failed |= !seen;
		if (!seen || (*seen)++)
			continue;
		fr_author_refresh(&author, tid);
		if (!fr_author_is_own(&author))
			fr_bytes_append(&search->found, &tid, sizeof(tid));
	}
	fr_close(tasks);
	if (search->found.failed)
		return fr_fail_errno(-ENOMEM, "cannot list the threads");
	return (long)(search->found.size / sizeof(pid_t));
}

/* Makes sure that so many more threads stay within our share of the limit. */
static int afford(const struct fr_attachment *attachment, const struct search *search, long threads)
{
	uint64_t share = (uint64_t)fr_knob(FR_KNOB_FD_SHARE), processors = attachment->rings.count;
	uint64_t needed = fr_attachment_descriptors(attachment) +
			  (uint64_t)threads * processors * search->kinds;
	uint64_t wanted = (100 * needed + share - 1) / share;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || wanted <= limit.rlim_cur)
		return 0;
	if (wanted <= limit.rlim_max && fr_knob(FR_KNOB_FD_RAISE))
		return setrlimit(RLIMIT_NOFILE, &(struct rlimit){ wanted, limit.rlim_max })
			       ? fr_fail_errno(-errno, "cannot raise RLIMIT_NOFILE to %" PRIu64,
					       wanted)
			       : 0;
	return fr_fail(-EMFILE,
		       "%ld thread%s on %" PRIu64 " processor%s would take %" PRIu64
		       " descriptors, more than faults-share=%" PRIu64
		       "%% of the limit of %ju; %s %" PRIu64
		       ", or turn faults on before the threads start",
		       threads, threads == 1 ? "" : "s", processors, processors == 1 ? "" : "s",
		       needed, share, (uintmax_t)limit.rlim_cur,
		       wanted <= limit.rlim_max ? "set faults-raise-limit=on to raise it to"
						: "raise the hard limit (LimitNOFILE=) to",
		       wanted);
}

static int add_event(struct fr_attachment *attachment, enum fr_perf_kind kind, pid_t tid,
		     const struct fr_ring *ring)
{
	struct event event = { fr_perf_open(&attachment->perf, kind, tid, ring->cpu), ring->cpu };

	if (event.fd < 0)
		return event.fd == -ESRCH ? 0 : fr_perf_explain_open(event.fd);
	if (!fr_bytes_append(&attachment->events, &event, sizeof(event))) {
		close(event.fd);
		return fr_fail_errno(-ENOMEM, "cannot list the perf events");
	}
	if (ioctl(event.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
		return fr_fail_errno(-errno, "cannot direct a perf event to its buffer");
	return 0;
}

static int add_threads(struct fr_attachment *attachment, const struct search *search, long count)
{
	const struct fr_rings *rings = &attachment->rings;
	const pid_t *tids = (const void *)search->found.data;
	int err = 0;

	for (long thread = 0; thread < count && !err; thread++) {
		for (size_t i = 0; i < rings->count && !err; i++) {
			err = add_event(attachment, FR_PERF_MAJOR, tids[thread], &rings->all[i]);
			if (!err && search->kinds > 1)
				err = add_event(attachment, FR_PERF_MINOR, tids[thread],
						&rings->all[i]);
		}
	}
	return err;
}

static size_t ring_size(size_t rings, bool minor_too)
{
	size_t size = RING_MAX;

	while (size > RING_MIN && size * rings > RINGS_MAX)
		size /= 2;
	return minor_too ? size : size / 4;
}

/* A thread that is born before its parent has events inherits none, so the looking goes on until
 * it finds nobody new. */
static int attach_all(struct fr_attachment *attachment, struct search *search, bool minor_too)
{
	long count = find_new_threads(search);
	int err = count < 0 ? (int)count : fr_rings_list(&attachment->rings);

	if (err || (err = afford(attachment, search, count)) ||
	    (err = fr_rings_map(&attachment->rings, &attachment->perf,
				ring_size(attachment->rings.count, minor_too))))
		return err;
	for (int round = 1; !(err = add_threads(attachment, search, count)); round++) {
		count = find_new_threads(search);
		if (count <= 0)
			return (int)count;
		/* Most of the newcomers are heirs, so it is better to go on than to give up. */
		attachment->unsteady = round == ROUNDS_MAX || afford(attachment, search, count);
		if (attachment->unsteady)
			return 0;
	}
	return err;
}

int fr_attach(struct fr_attachment *attachment, bool minor_too)
{
	struct search search = { .kinds = minor_too ? 2 : 1 };
	int err = fr_perf_probe(&attachment->perf);

	if (!err)
		err = attach_all(attachment, &search, minor_too);
	fr_map_free(&search.seen);
	fr_bytes_free(&search.found);
	if (err)
		fr_detach(attachment);
	return err;
}

/* An event's count takes in those of its heirs. */
uint64_t fr_attachment_count(const struct fr_attachment *attachment, const struct fr_ring *ring)
{
	size_t count;
	const struct event *events = events_of(attachment, &count);
	uint64_t sum = 0, faults;

	for (size_t i = 0; i < count; i++)
		if (events[i].cpu == ring->cpu && read(events[i].fd, &faults, sizeof(faults)) > 0)
			sum += faults;
	return sum;
}

void fr_attachment_halt(const struct fr_attachment *attachment)
{
	size_t count;
	const struct event *events = events_of(attachment, &count);

	for (size_t i = 0; i < count; i++)
		ioctl(events[i].fd, PERF_EVENT_IOC_DISABLE, 0);
}

void fr_detach(struct fr_attachment *attachment)
{
	size_t count;
	const struct event *events = events_of(attachment, &count);

	for (size_t i = 0; i < count; i++)
		close(events[i].fd);
	fr_bytes_free(&attachment->events);
	fr_rings_close(&attachment->rings);
	*attachment = (struct fr_attachment){ 0 };
}
