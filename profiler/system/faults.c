/* profiler/system/faults.c - see faults.h. */
#include "profiler/system/faults.h"

#include "profiler/knobs.h"
#include "profiler/sample.h"
#include "profiler/system/attach.h"
#include "profiler/system/fault_events.h"
#include "storage/error.h"
#include "storage/hook.h"
#include "storage/lock.h"
#include "storage/units.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>

#define READ_EVERY (20 * FR_MILLISECOND)
#define TEXT_MAX 400

struct wish {
	int64_t level, share, raise;
};

static struct {
	struct wish wish; /* as last acted on */
	bool running;
	int64_t next_timing;
	struct fr_attachment attachment;
	struct fr_bytes polled;
} state;

/* For the recorder thread. */
static struct {
	struct fr_lock lock;
	char text[TEXT_MAX]; /* under the lock */
	/* Sequentially consistent; they guard nothing. */
	atomic_bool running;
	_Atomic uint64_t recorded, lost;
} shown;

/* Returns whether it is news. */
static bool show(const char *text)
{
	bool differs = true;

	if (!fr_lock(&shown.lock, FR_SECOND)) {
		differs = strcmp(shown.text, text) != 0;
		snprintf(shown.text, sizeof(shown.text), "%s", text);
		atomic_store(&shown.running, state.running);
		fr_unlock(&shown.lock);
	}
	return differs;
}

static void read_rings(bool settle)
{
	struct fr_rings *rings = &state.attachment.rings;
	struct fr_fault_totals totals;

	/* For a ring that overflowed earlier, the kernel has had its chance to say so. */
	for (int pass = 0; pass < (settle ? 2 : 1); pass++) {
		for (struct fr_ring *ring = rings->all; ring < rings->all + rings->count; ring++)
			ring->counted = ring->overflowed && !fr_ring_has_news(ring)
						? fr_attachment_count(&state.attachment, ring)
						: 0;
		fr_rings_read(rings, fr_fault_events_prepare(), &fr_fault_reader);
	}
	totals = fr_fault_events_totals();
	atomic_store(&shown.recorded, totals.recorded);
	atomic_store(&shown.lost, totals.lost);
}

static void release(void)
{
	fr_fault_events_end();
	fr_detach(&state.attachment);
	fr_bytes_free(&state.polled);
}

static void stop(void)
{
	if (state.running) {
		fr_attachment_halt(&state.attachment);
		read_rings(true);
		release();
	}
	state.running = false;
	show("");
}

static int open_source(void)
{
	const struct fr_rings *rings = &state.attachment.rings;
	int err = fr_attach(&state.attachment, state.wish.level == FR_FAULTS_ALL);

	if (err)
		return err;
	for (size_t i = 0; i < rings->count; i++)
		fr_bytes_append(&state.polled, &(struct pollfd){ rings->all[i].fd, POLLIN, 0 },
				sizeof(struct pollfd));
	if (fr_fault_events_begin(&state.attachment.perf) && !state.polled.failed)
		return 0;
	release();
	return fr_fail_errno(-ENOMEM, "cannot keep track of the threads");
}

static void start(void)
{
	char text[TEXT_MAX], size[FR_UNITS_MAX];
	const struct fr_attachment *attachment = &state.attachment;

	state.running = open_source() == 0;
	if (!state.running) {
		snprintf(text, sizeof(text), "faults: off: %s", frec_error());
		if (show(text + strlen("faults: ")))
			fr_problem(0, text);
		return;
	}
	if (attachment->unsteady)
		fr_problem(0, "faults: threads kept starting while it was turned on, so one may "
			      "have been missed; turn it on before they start");
	snprintf(text, sizeof(text), "%s, with %zu descriptors and %s of buffers%s",
		 state.wish.level == FR_FAULTS_ALL ? "major, and minor in mapped files" : "major",
		 fr_attachment_descriptors(attachment),
		 fr_spell_size(attachment->rings.size * attachment->rings.count, size),
		 attachment->unsteady ? "; a thread may have been missed" : "");
	atomic_store(&shown.recorded, 0);
	atomic_store(&shown.lost, 0);
	show(text);
}

/* One that could not start tries again whenever it is asked to settle, as by any `recctl set`: its
 * cause may have been mended. */
static void follow_knobs(bool settle)
{
	struct wish wish = { fr_knob(FR_KNOB_FAULTS), fr_knob(FR_KNOB_FD_SHARE),
			     fr_knob(FR_KNOB_FD_RAISE) };
	bool changed = memcmp(&wish, &state.wish, sizeof(wish)) != 0;

	/* While it runs, only a smaller share can matter. */
	if (changed && state.running && wish.level == state.wish.level &&
	    wish.share >= state.wish.share)
		changed = false;
	state.wish = wish;
	if (changed)
		stop();
	if (wish.level && !state.running && (changed || settle))
		start();
}

int64_t fr_faults_round(int64_t now, bool settle)
{
	follow_knobs(settle);
	if (!state.running)
		return INT64_MAX;
	if (now >= state.next_timing) {
		state.next_timing = now + FR_SECOND;
		fr_perf_keep_time(&state.attachment.perf);
	}
	FR_HOOK("faults.reading");
	read_rings(settle);
	return now + READ_EVERY;
}

bool fr_faults_wait(int64_t deadline)
{
	struct timespec left = fr_timespec(FR_MAX(deadline - fr_now(), 0));

	if (state.running)
		ppoll((void *)state.polled.data, state.attachment.rings.count, &left, NULL);
	return state.running;
}

void fr_faults_end(void)
{
	stop();
	state.wish = (struct wish){ 0 };
}

/* The kernel gives a child neither the events nor the rings. */
void fr_faults_after_fork(void)
{
	memset(&state, 0, sizeof(state));
	memset(&shown, 0, sizeof(shown));
	fr_fault_events_after_fork();
}

void fr_faults_status(FILE *out)
{
	char text[TEXT_MAX];

	if (fr_lock(&shown.lock, FR_SECOND))
		return;
	memcpy(text, shown.text, sizeof(text));
	fr_unlock(&shown.lock);
	if (*text && atomic_load(&shown.running))
		fprintf(out, "faults\t%s: %" PRIu64 " recorded, %" PRIu64 " lost\n", text,
			atomic_load(&shown.recorded), atomic_load(&shown.lost));
	else if (*text)
		fprintf(out, "faults\t%s\n", text);
}
