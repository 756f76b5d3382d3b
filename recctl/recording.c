/* recctl/recording.c - see recording.h. */
#include "recctl/recording.h"

#include "recctl/patterns.h"
#include "storage/memory.h"

bool find_event(struct fr_jfr_chunk *chunk, const char *type, struct fr_jfr_event *event)
{
	const struct fr_jfr_type *wanted = fr_jfr_type_named(&chunk->schema, type);
	struct fr_jfr_cursor events = fr_jfr_events(chunk);

	while (wanted && fr_jfr_next_event(chunk, &events, event))
		if (event->type == wanted)
			return true;
	return false;
}

struct recording recording_of(struct fr_jfr_chunk *chunk)
{
	struct fr_jfr_value fields, began;
	struct fr_jfr_event event;

	if (!find_event(chunk, "flightrec.Recording", &event))
		return (struct recording){ 0 };
	fields = fr_jfr_event_value(&event);
	began = fr_jfr_get(chunk, fields, "began");
	return (struct recording){
		.id = fr_jfr_get_string(chunk, fields, "id"),
		.service = fr_jfr_get_string(chunk, fields, "service"),
		.host = fr_jfr_get_string(chunk, fields, "host"),
		.pid = fr_jfr_get_integer(chunk, fields, "pid"),
		.build_id = fr_jfr_get_string(chunk, fields, "buildId"),
		.began_ns = fr_jfr_is_integer(began.kind) ? fr_jfr_value_ns(chunk, &began)
							  : event.start_ns,
	};
}

bool describes_chunk(const struct fr_jfr_type *type)
{
	static const char *const names[] = {
		"flightrec.Recording", "flightrec.Module",
		"flightrec.Symbol",    "jdk.ActiveSetting",
		"jdk.CPUInformation",  "jdk.NativeLibrary",
		"jdk.OSInformation",   NULL,
	};

	return is_among(type->name, names);
}

bool is_standard_type(const struct fr_jfr_type *type)
{
	static const char *const prefixes[] = { "flightrec.", "java.", "jdk.", "profiler." };

	for (size_t i = 0; i < FR_COUNT(prefixes); i++)
		if (!strncmp(type->name, prefixes[i], strlen(prefixes[i])))
			return true;
	return type->kind != FR_JFR_KIND_STRUCT;
}

bool is_statistic(const struct fr_jfr_type *type)
{
	/* clang-format off */
	static const char *const names[] = {
		"flightrec.Cgroup", "flightrec.HeapCensus", "flightrec.LiveBlock",
		"flightrec.Process", "flightrec.Sampling", "jdk.CPULoad", "jdk.ResidentSetSize",
		"jdk.ThreadCPULoad",
		/* A JVM's alone */
		"jdk.*Configuration", "jdk.*Flag", "jdk.*Statistics", "jdk.ActiveRecording",
		"jdk.Container*", "jdk.CPUTimeStampCounter", "jdk.G1HeapRegionInformation",
		"jdk.Initial*", "jdk.JVMInformation", "jdk.ModuleExport", "jdk.ModuleRequire",
		"jdk.NativeMemoryUsage*", "jdk.NetworkUtilization", "jdk.ObjectCount",
		"jdk.PhysicalMemory", "jdk.SystemProcess", "jdk.ThreadContextSwitchRate",
		"jdk.VirtualizationInformation", NULL,
	};
	/* clang-format on */

	return is_among(type->name, names);
}

bool is_measurement(const struct fr_jfr_type *type)
{
	static const char *const samples[] = {
		"flightrec.Allocation", "flightrec.PageFault",	    "jdk.CPUTimeSample",
		"jdk.ExecutionSample",	"jdk.NativeMethodSample",   "jdk.ObjectAllocation*",
		"profiler.Free",	"profiler.LiveObject",	    "profiler.Malloc",
		"profiler.NativeLock",	"profiler.WallClockSample", NULL,
	};

	return is_among(type->name, samples) || is_statistic(type);
}

bool is_event_thread(const struct fr_jfr_field *field)
{
	return field->pooled && !field->array && !strcmp(field->type->name, "java.lang.Thread") &&
	       (!strcmp(field->name, "eventThread") || !strcmp(field->name, "sampledThread"));
}

bool is_event_stack(const struct fr_jfr_field *field)
{
	return field->pooled && !field->array && !strcmp(field->name, "stackTrace");
}

struct thread thread_of(struct fr_jfr_chunk *chunk, struct fr_jfr_value thread)
{
	/* A JVM's threads have their full name here; the system's may be cut short or absent. */
	struct fr_jfr_string name = fr_jfr_get_string(chunk, thread, "javaName");

	return (struct thread){
		.name = name.bytes ? name : fr_jfr_get_string(chunk, thread, "osName"),
		.tid = fr_jfr_get_integer(chunk, thread, "osThreadId"),
		.pid = fr_jfr_get_integer(chunk, thread, "processId"),
	};
}

struct fr_jfr_items frames_of(struct fr_jfr_chunk *chunk, struct fr_jfr_value stack)
{
	struct fr_jfr_value frames = fr_jfr_get(chunk, stack, "frames");

	return frames.kind == FR_JFR_KIND_ARRAY ? frames.items : (struct fr_jfr_items){ 0 };
}
