/* recorder/describe.c - see recorder.h. What each chunk says of the process: the system that it
 * runs on, and the settings in force. */
#include "checkpoint/emit.h"
#include "profiler/system/system.h"
#include "recorder/recorder.h"
#include "storage/units.h"

#include <inttypes.h>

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
	uint64_t rate = FR_SETTING(event->rate);
	char text[32];

	note_switch(drain, type, "enabled", frec_enabled(event));
	note_switch(drain, type, "stackTrace", FR_SETTING(event->stack));
	if (event->timed)
		note_span(drain, type, "threshold", FR_SETTING(event->threshold));
	snprintf(text, sizeof(text), "%" PRIu64 "/s", rate);
	if (rate != FR_RULE_OFF)
		fr_note_setting(drain, type, "throttle", text);
}

void fr_describe_process(struct fr_drain *drain)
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
