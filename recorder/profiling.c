/* recorder/profiling.c - see recorder.h. The profiler thread, and the settings that each chunk
 * lists. */
#include "checkpoint/registry.h"
#include "profiler/profiler.h"
#include "profiler/system/system.h"
#include "recorder/park.h"
#include "recorder/service.h"
#include "recorder/threads.h"
#include "storage/units.h"

#include <inttypes.h>
#include <unistd.h>

#define SETTLE_PATIENCE (250 * FR_MILLISECOND)

void *fr_profiling_run(void *argument)
{
	struct fr_recorder *recorder = argument;

	atomic_store(&recorder->tids[FR_PROFILER_THREAD], gettid());
	fr_thread_introduce("frec-profiler");
	for (bool first = true; !atomic_load(&recorder->profiler_must_end); first = false) {
		uint32_t ticket = atomic_load(&recorder->profile.asked);
		int64_t next =
			fr_profiler_round(first || ticket != atomic_load(&recorder->profile.done));

		fr_errand_finish(&recorder->profile, ticket, 0);
		next = fr_system_wait(&recorder->profiler_box, next);
		fr_postbox_take(&recorder->profiler_box, FR_MIN(next, fr_now() + 3600 * FR_SECOND));
		if (fr_park_is_due()) {
			fr_profiler_halt();
			fr_park_point();
		}
	}
	fr_profiler_last_round();
	return NULL;
}

void fr_profiling_settle(struct fr_recorder *recorder)
{
	if (!atomic_load(&recorder->profiler_must_end))
		fr_errand_run(&recorder->profile, &recorder->profiler_box,
			      fr_now() + SETTLE_PATIENCE);
}

/* As the JDK spells a span, so that its tools can show it. */
static void note_span(struct fr_drain *drain, uint32_t type, const char *name, uint64_t ns)
{
	static const struct {
		uint64_t ns;
		const char *name;
	} units[] = {
		{ FR_SECOND, "s" }, { FR_MILLISECOND, "ms" }, { FR_MICROSECOND, "us" }, { 1, "ns" }
	};
	size_t unit = 0;
	char text[32];

	while (ns % units[unit].ns)
		unit++;
	snprintf(text, sizeof(text), "%" PRIu64 " %s", ns / units[unit].ns, units[unit].name);
	fr_note_setting(drain, type, name, text);
}

static void note_switch(struct fr_drain *drain, uint32_t type, const char *name, bool on)
{
	fr_note_setting(drain, type, name, on ? "true" : "false");
}

static void note_sources(struct fr_drain *drain)
{
	static const struct {
		enum fr_type_id type;
		enum fr_knob knob;
		const char *span;
	} sources[] = {
		{ FR_ID_CPU_SAMPLE, FR_KNOB_CPU, "period" },
		{ FR_ID_WALL_SAMPLE, FR_KNOB_WALL, "period" },
		{ FR_ID_ALLOCATION, FR_KNOB_HEAP, NULL },
		{ FR_ID_LOCK_WAIT, FR_KNOB_LOCKS, "threshold" },
		{ FR_ID_PAGE_FAULT, FR_KNOB_FAULTS, NULL },
		{ FR_ID_PROCESS, FR_KNOB_STATS, "period" },
	};

	for (size_t i = 0; i < FR_COUNT(sources); i++) {
		int64_t value = fr_knob(sources[i].knob);
		char text[FR_UNITS_MAX];

		note_switch(drain, sources[i].type, "enabled", value);
		if (value && sources[i].span)
			note_span(drain, sources[i].type, sources[i].span, (uint64_t)value);
		else if (value)
			fr_note_setting(drain, sources[i].type, "level",
					sources[i].knob == FR_KNOB_HEAP
						? fr_spell_size((uint64_t)value, text)
					: value == FR_FAULTS_ALL ? "all"
								 : "major");
	}
}

static void note_event(struct fr_drain *drain, uint32_t type, const frec_event *event)
{
	/* Relaxed: settings, as in the emit path. */
	uint64_t rate = atomic_load_explicit(&event->rate, memory_order_relaxed);
	char text[32];

	note_switch(drain, type, "enabled", frec_enabled(event));
	note_switch(drain, type, "stackTrace",
		    atomic_load_explicit(&event->stack, memory_order_relaxed));
	if (event->timed)
		note_span(drain, type, "threshold",
			  atomic_load_explicit(&event->threshold, memory_order_relaxed));
	snprintf(text, sizeof(text), "%" PRIu64 "/s", rate);
	if (rate != FR_RULE_OFF)
		fr_note_setting(drain, type, "throttle", text);
}

void fr_profiling_describe(struct fr_drain *drain)
{
	if (!fr_knob(FR_KNOB_STATS))
		return;
	fr_system_describe(drain);
	note_sources(drain);
	for (uint32_t i = FR_OWN_EVENTS; i < drain->schema.count; i++)
		if (fr_registry_event(i))
			note_event(drain, fr_schema_layouts(&drain->schema)[i].id,
				   fr_registry_event(i));
}
