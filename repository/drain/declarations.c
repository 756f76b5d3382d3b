/* repository/drain/declarations.c - see declarations.h.
 *
 * Some readers decode threads, stacks and samples by position, so types that are not flightrec's
 * keep their usual fields in the usual order. Only Thread has one more, at its end, where that is
 * harmless.
 */
#include "repository/drain/declarations.h"

#include <string.h>

/* clang-format off */
#define FIELDS(...) ((const struct fr_field[]){ __VA_ARGS__, { 0 } })
#define NO_FIELDS ((const struct fr_field[]){ { 0 } })
#define OF(id) { .type = FR_ID_##id }
#define POOLED(id) { .type = FR_ID_##id, .pooled = true }
#define ADDRESS { FR_ID_LONG, FR_ID_MEMORY_ADDRESS, .is_unsigned = true }
#define BYTES { FR_ID_LONG, FR_ID_DATA_AMOUNT, .unit = "BYTES", .is_unsigned = true }
#define NANOS { FR_ID_LONG, FR_ID_TIMESPAN, .unit = "NANOSECONDS" }
#define SHARE { .type = FR_ID_FLOAT, .annotation = FR_ID_PERCENTAGE }
#define START { "startTime", { FR_ID_LONG, FR_ID_TIMESTAMP, .unit = "TICKS" } }
#define DURATION { "duration", { FR_ID_LONG, FR_ID_TIMESPAN, .unit = "TICKS" } }
#define THREAD { "eventThread", POOLED(THREAD) }
#define STACK { "stackTrace", POOLED(STACK_TRACE) }

const struct fr_declaration fr_declarations[] = {
	{ FR_ID_BOOLEAN, FR_ROLE_PLAIN, "boolean", NO_FIELDS },
	{ FR_ID_SHORT, FR_ROLE_PLAIN, "short", NO_FIELDS },
	{ FR_ID_INT, FR_ROLE_PLAIN, "int", NO_FIELDS },
	{ FR_ID_LONG, FR_ROLE_PLAIN, "long", NO_FIELDS },
	{ FR_ID_FLOAT, FR_ROLE_PLAIN, "float", NO_FIELDS },
	{ FR_ID_DOUBLE, FR_ROLE_PLAIN, "double", NO_FIELDS },
	{ FR_ID_STRING, FR_ROLE_PLAIN, "java.lang.String", NO_FIELDS },

	{ FR_ID_CONTENT_TYPE, FR_ROLE_MARK, "jdk.jfr.ContentType", NO_FIELDS },
	{ FR_ID_TIMESTAMP, FR_ROLE_UNIT, "jdk.jfr.Timestamp", FIELDS({ "value", OF(STRING) }) },
	{ FR_ID_TIMESPAN, FR_ROLE_UNIT, "jdk.jfr.Timespan", FIELDS({ "value", OF(STRING) }) },
	{ FR_ID_DATA_AMOUNT, FR_ROLE_UNIT, "jdk.jfr.DataAmount", FIELDS({ "value", OF(STRING) }) },
	{ FR_ID_MEMORY_ADDRESS, FR_ROLE_UNIT, "jdk.jfr.MemoryAddress", NO_FIELDS },
	{ FR_ID_UNSIGNED, FR_ROLE_MARK, "jdk.jfr.Unsigned", NO_FIELDS },
	{ FR_ID_PERCENTAGE, FR_ROLE_UNIT, "jdk.jfr.Percentage", NO_FIELDS },

	{ FR_ID_THREAD, FR_ROLE_PLAIN, "java.lang.Thread",
	  FIELDS({ "osName", OF(STRING) }, { "osThreadId", OF(LONG) }, { "javaName", OF(STRING) },
		 { "javaThreadId", OF(LONG) }, { "processId", OF(LONG) }) },
	{ FR_ID_SYMBOL, FR_ROLE_SIMPLE, "jdk.types.Symbol", FIELDS({ "string", OF(STRING) }) },
	{ FR_ID_FRAME_TYPE, FR_ROLE_SIMPLE, "jdk.types.FrameType",
	  FIELDS({ "description", OF(STRING) }) },
	{ FR_ID_THREAD_STATE, FR_ROLE_SIMPLE, "jdk.types.ThreadState",
	  FIELDS({ "name", OF(STRING) }) },
	{ FR_ID_CLASS_LOADER, FR_ROLE_PLAIN, "jdk.types.ClassLoader",
	  FIELDS({ "type", POOLED(CLASS) }, { "name", POOLED(SYMBOL) }) },
	{ FR_ID_PACKAGE, FR_ROLE_PLAIN, "jdk.types.Package", FIELDS({ "name", POOLED(SYMBOL) }) },
	{ FR_ID_CLASS, FR_ROLE_PLAIN, "java.lang.Class",
	  FIELDS({ "classLoader", POOLED(CLASS_LOADER) }, { "name", POOLED(SYMBOL) },
		 { "package", POOLED(PACKAGE) }, { "modifiers", OF(INT) }) },
	{ FR_ID_METHOD, FR_ROLE_PLAIN, "jdk.types.Method",
	  FIELDS({ "type", POOLED(CLASS) }, { "name", POOLED(SYMBOL) },
		 { "descriptor", POOLED(SYMBOL) }, { "modifiers", OF(INT) },
		 { "hidden", OF(BOOLEAN) }) },
	{ FR_ID_STACK_FRAME, FR_ROLE_PLAIN, "jdk.types.StackFrame",
	  FIELDS({ "method", POOLED(METHOD) }, { "lineNumber", OF(INT) },
		 { "bytecodeIndex", OF(INT) }, { "type", POOLED(FRAME_TYPE) }) },
	{ FR_ID_STACK_TRACE, FR_ROLE_PLAIN, "jdk.types.StackTrace",
	  FIELDS({ "truncated", OF(BOOLEAN) },
		 { "frames", { FR_ID_STACK_FRAME, .array = true } }) },

	{ FR_ID_RECORDING, FR_ROLE_EVENT, "flightrec.Recording",
	  FIELDS(START, { "id", OF(STRING) }, { "service", OF(STRING) }, { "host", OF(STRING) },
		 { "pid", OF(LONG) }, { "buildId", OF(STRING) }, { "parent", OF(STRING) },
		 { "began", { FR_ID_LONG, FR_ID_TIMESTAMP, .unit = "TICKS" } },
		 { "chunk", OF(LONG) }) },
	{ FR_ID_MODULE, FR_ROLE_EVENT, "flightrec.Module",
	  FIELDS(START, { "name", OF(STRING) }, { "path", OF(STRING) }, { "buildId", OF(STRING) },
		 { "bias", ADDRESS }, { "start", ADDRESS }, { "end", ADDRESS },
		 { "type", POOLED(CLASS) }) },
	{ FR_ID_MANGLED, FR_ROLE_EVENT, "flightrec.Symbol",
	  FIELDS(START, { "method", POOLED(METHOD) }, { "mangled", OF(STRING) }) },
	{ FR_ID_LOSS, FR_ROLE_EVENT, "flightrec.Loss",
	  FIELDS(START, DURATION, THREAD, { "count", OF(LONG) }, { "cause", OF(STRING) },
		 { "type", OF(STRING) }) },
	{ FR_ID_THROTTLED, FR_ROLE_EVENT, "flightrec.Throttled",
	  FIELDS(START, { "type", OF(STRING) }, { "count", OF(LONG) }) },
	{ FR_ID_OVERFLOW, FR_ROLE_EVENT, "flightrec.Overflow",
	  FIELDS(START, { "pool", OF(STRING) }, { "count", OF(LONG) }) },
	{ FR_ID_CRASH, FR_ROLE_EVENT, "flightrec.Crash",
	  FIELDS(START, THREAD, STACK, { "signal", OF(INT) }, { "signalName", OF(STRING) },
		 { "code", OF(INT) }, { "address", ADDRESS }) },
	{ FR_ID_SETTING, FR_ROLE_EVENT, "jdk.ActiveSetting",
	  FIELDS(START, { "id", OF(LONG) }, { "name", OF(STRING) }, { "value", OF(STRING) }) },
	{ FR_ID_LIBRARY, FR_ROLE_EVENT, "jdk.NativeLibrary",
	  FIELDS(START, { "name", OF(STRING) }, { "baseAddress", ADDRESS },
		 { "topAddress", ADDRESS }) },
	{ FR_ID_PROCESSORS, FR_ROLE_EVENT, "jdk.CPUInformation",
	  FIELDS(START, { "cpu", OF(STRING) }, { "description", OF(STRING) },
		 { "sockets", OF(INT) }, { "cores", OF(INT) }, { "hwThreads", OF(INT) }) },
	{ FR_ID_SYSTEM, FR_ROLE_EVENT, "jdk.OSInformation",
	  FIELDS(START, { "osVersion", OF(STRING) }) },
	{ FR_ID_OBJECT_SAMPLE, FR_ROLE_EVENT, "jdk.ObjectAllocationSample",
	  FIELDS(START, THREAD, STACK, { "objectClass", POOLED(CLASS) }, { "weight", BYTES }) },
	{ FR_ID_CENSUS, FR_ROLE_EVENT, "flightrec.HeapCensus",
	  FIELDS(START, { "samples", OF(LONG) }, { "size", BYTES }) },
	{ FR_ID_LIVE_BLOCK, FR_ROLE_EVENT, "flightrec.LiveBlock",
	  FIELDS(START, THREAD, STACK, { "address", ADDRESS }, { "size", BYTES },
		 { "weight", BYTES }, { "age", NANOS }) },

	/* Its record ends with one more word, the period. */
	{ FR_ID_CPU_SAMPLE, FR_ROLE_EVENT, "jdk.ExecutionSample",
	  FIELDS(START, { "sampledThread", POOLED(THREAD) }, STACK,
		 { "state", POOLED(THREAD_STATE) }) },
	{ FR_ID_WALL_SAMPLE, FR_ROLE_EVENT, "profiler.WallClockSample",
	  FIELDS(START, { "sampledThread", POOLED(THREAD) }, STACK,
		 { "state", POOLED(THREAD_STATE) }, { "samples", OF(INT) },
		 { "timeSpan", { FR_ID_LONG, FR_ID_TIMESPAN, .unit = "TICKS" } }) },
	{ FR_ID_ALLOCATION, FR_ROLE_EVENT, "flightrec.Allocation",
	  FIELDS(START, THREAD, STACK, { "address", ADDRESS }, { "size", BYTES },
		 { "weight", BYTES }) },
	{ FR_ID_LOCK_WAIT, FR_ROLE_EVENT, "profiler.NativeLock",
	  FIELDS(START, DURATION, THREAD, STACK, { "address", ADDRESS }) },
	{ FR_ID_PAGE_FAULT, FR_ROLE_EVENT, "flightrec.PageFault",
	  FIELDS(START, THREAD, STACK, { "address", ADDRESS }, { "major", OF(BOOLEAN) },
		 { "file", OF(STRING) }, { "offset", OF(LONG) }) },
	{ FR_ID_SAMPLING, FR_ROLE_EVENT, "flightrec.Sampling",
	  FIELDS(START, DURATION, { "signals", OF(LONG) }, { "samples", OF(LONG) },
		 { "unsampled", NANOS }, { "overhead", NANOS }) },
	{ FR_ID_UNSAMPLED, FR_ROLE_EVENT, "flightrec.UnsampledThread",
	  FIELDS(START, THREAD, { "cause", OF(STRING) }) },
	{ FR_ID_CPU_LOAD, FR_ROLE_EVENT, "jdk.CPULoad",
	  FIELDS(START, { "jvmUser", SHARE }, { "jvmSystem", SHARE }, { "machineTotal", SHARE }) },
	{ FR_ID_THREAD_LOAD, FR_ROLE_EVENT, "jdk.ThreadCPULoad",
	  FIELDS(START, THREAD, { "user", SHARE }, { "system", SHARE }) },
	{ FR_ID_RESIDENT, FR_ROLE_EVENT, "jdk.ResidentSetSize",
	  FIELDS(START, { "size", BYTES }, { "peak", BYTES }) },
	{ FR_ID_PROCESS, FR_ROLE_EVENT, "flightrec.Process",
	  FIELDS(START, DURATION, { "cpu", NANOS }, { "threads", OF(LONG) },
		 { "descriptors", OF(LONG) }, { "voluntarySwitches", OF(LONG) },
		 { "involuntarySwitches", OF(LONG) }, { "runQueueWait", NANOS },
		 { "readBytes", BYTES }, { "writeBytes", BYTES }) },
	{ FR_ID_CGROUP, FR_ROLE_EVENT, "flightrec.Cgroup",
	  FIELDS(START, DURATION, { "memoryUsed", BYTES }, { "memoryLimit", BYTES },
		 { "throttledPeriods", OF(LONG) }, { "throttledTime", NANOS }) },
};

/* A u32 is a long, since some readers show an unsigned int as negative. */
const struct fr_field_form fr_kind_forms[FR_KINDS] = {
	[FR_BOOL] = OF(BOOLEAN),
	[FR_I32] = OF(INT),
	[FR_I64] = OF(LONG),
	[FR_U32] = OF(LONG),
	[FR_U64] = { FR_ID_LONG, .is_unsigned = true },
	[FR_F64] = OF(DOUBLE),
	[FR_SIZE] = BYTES,
	[FR_NANOS] = NANOS,
	[FR_ADDR] = ADDRESS,
	[FR_STR] = OF(STRING),
	[FR_STRN] = OF(STRING),
	[FR_LABEL] = OF(STRING),
};

const struct fr_field fr_leading_fields[] = { START, DURATION, THREAD, STACK };
/* clang-format on */

const size_t fr_declaration_count = FR_COUNT(fr_declarations);

/* The events end the table, in the order of their ids. */
const struct fr_declaration *fr_declaration_of(enum fr_type_id event)
{
	return &fr_declarations[fr_declaration_count - 1 - (FR_ID_LAST_EMITTED - event)];
}

bool fr_is_timed(const struct fr_declaration *event)
{
	return !strcmp(event->fields[1].name, "duration");
}
