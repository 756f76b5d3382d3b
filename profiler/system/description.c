/* profiler/system/description.c - see description.h. */
#include "profiler/system/description.h"

#include "profiler/system/files.h"
#include "profiler/system/mappings.h"
#include "storage/map.h"

#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

/* Reading the mappings may take this part of the time, when the code changes all the time. */
#define REST_FACTOR 500
/* A library that takes another's place, and has its size, is noticed only by this. */
#define REREAD_AFTER (60 * FR_SECOND)
#define NAME_SIZE 128

/* The keys of /proc/cpuinfo that tell what it is: x86's, then Arm's. */
static const char *const traits[] = { "vendor_id", "cpu family",  "model",
				      "stepping",  "microcode",	  "CPU implementer",
				      "CPU part",  "CPU variant", "CPU revision" };

static struct {
	bool known;
	char model[NAME_SIZE], traits[2 * NAME_SIZE], distribution[NAME_SIZE];
	uint64_t sockets, cores, threads;
} machine;

static struct {
	struct fr_mappings list; /* One mapping for each, which spans all of its own. */
	uint64_t code_size;
	int64_t read_at, rest;
} libraries;

static void add_trait(const char *key, const char *value)
{
	size_t used = strlen(machine.traits);

	if (!strcmp(key, "model name"))
		snprintf(machine.model, sizeof(machine.model), "%s", value);
	for (size_t i = 0; i < FR_COUNT(traits); i++)
		if (!strcmp(key, traits[i]))
			snprintf(machine.traits + used, sizeof(machine.traits) - used, "%s%s %s",
				 used ? ", " : "", key, value);
}

/* Lines of KEY : VALUE. Where they name no cores, each processor counts as one. */
static void read_processors(void)
{
	struct fr_map sockets = { 0 }, cores = { 0 };
	struct fr_lines lines;
	uint64_t socket = 1;

	if (!fr_lines_open(&lines, "../cpuinfo"))
		return;
	for (char *value; (value = fr_lines_next(&lines));) {
		char *key = strsep(&value, ":");

		if (!value)
			continue;
		key[strcspn(key, "\t")] = '\0';
		value += strspn(value, " ");
		if (!strcmp(key, "processor"))
			machine.threads++;
		else if (!strcmp(key, "physical id"))
			fr_map_at(&sockets, socket = 1 + strtoull(value, NULL, 10));
		else if (!strcmp(key, "core id"))
			fr_map_at(&cores, socket << 32 | strtoull(value, NULL, 10));
		else if (machine.threads == 1)
			add_trait(key, value);
	}
	fr_lines_close(&lines);
	machine.sockets = FR_MAX(sockets.count, 1);
	machine.cores = cores.count ? cores.count : machine.threads;
	fr_map_free(&sockets);
	fr_map_free(&cores);
}

static void read_distribution(void)
{
	struct fr_lines lines;

	if (!fr_lines_open(&lines, "/etc/os-release"))
		return;
	for (char *value; (value = fr_lines_next(&lines));) {
		if (strcmp(strsep(&value, "="), "PRETTY_NAME") != 0 || !value)
			continue;
		value += strspn(value, "\"'");
		snprintf(machine.distribution, sizeof(machine.distribution), "%.*s\n",
			 (int)strcspn(value, "\"'\r"), value);
	}
	fr_lines_close(&lines);
}

static void write_machine(struct fr_drain *drain)
{
	struct fr_bytes *out = &drain->out;
	struct utsname names = { 0 };
	char text[sizeof(names) + 2 * (size_t)NAME_SIZE];
	size_t start;

	if (!machine.known) {
		read_processors();
		read_distribution();
		machine.known = true;
	}
	uname(&names);
	start = fr_note_begin(drain, FR_ID_PROCESSORS, drain->ticks);
	fr_jfr_add_string(out, *machine.model ? machine.model : names.machine);
	fr_jfr_add_string(out, machine.traits);
	fr_jfr_add_varint(out, machine.sockets);
	fr_jfr_add_varint(out, machine.cores);
	fr_jfr_add_varint(out, machine.threads);
	fr_jfr_end_record(out, start);

	snprintf(text, sizeof(text), "%suname: %s %s %s %s %s\nlibc: glibc %s",
		 machine.distribution, names.sysname, names.nodename, names.release, names.version,
		 names.machine, gnu_get_libc_version());
	start = fr_note_begin(drain, FR_ID_SYSTEM, drain->ticks);
	fr_jfr_add_string(out, text);
	fr_jfr_end_record(out, start);
}

static bool continues(const struct fr_mapping *whole, const struct fr_mapping *next)
{
	return next->path == whole->path && (next->start == whole->end || next->offset);
}

/* A library is a row of mappings of one file, with code in one of them. */
static void pick_libraries(const struct fr_mappings *from)
{
	size_t count;
	const struct fr_mapping *all = fr_mappings_all(from, &count);

	fr_mappings_free(&libraries.list);
	for (size_t i = 0; i < count;) {
		struct fr_mapping whole = all[i];

		for (i++; i < count && continues(&whole, &all[i]); i++) {
			whole.end = all[i].end;
			whole.executable |= all[i].executable;
		}
		if (whole.path && whole.executable)
			fr_mappings_add(&libraries.list, whole, fr_mapping_path(from, &whole));
	}
}

/* The kernel keeps the sum of all executable mappings, so that costs the same however many. */
static void follow_libraries(void)
{
	int64_t now = fr_now(), cpu;
	struct fr_mappings mappings = { 0 };
	char status[FR_PROC_TEXT_MAX];
	uint64_t code_size;

	if (now < libraries.read_at + libraries.rest)
		return;
	fr_proc_read(0, "../thread-self/status", status);
	code_size = fr_number_of(status, "VmLib:");
	if (libraries.read_at && code_size == libraries.code_size &&
	    now < libraries.read_at + REREAD_AFTER)
		return;
	cpu = fr_clock_read(CLOCK_THREAD_CPUTIME_ID);
	if (fr_mappings_read(&mappings))
		pick_libraries(&mappings);
	fr_mappings_free(&mappings);
	libraries.code_size = code_size;
	libraries.read_at = now;
	libraries.rest = (fr_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu) * REST_FACTOR;
}

void fr_description_write(struct fr_drain *drain)
{
	const struct fr_mapping *all;
	size_t count;

	write_machine(drain);
	follow_libraries();
	all = fr_mappings_all(&libraries.list, &count);
	for (size_t i = 0; i < count; i++) {
		size_t start = fr_note_begin(drain, FR_ID_LIBRARY, drain->ticks);

		fr_jfr_add_string(&drain->out, fr_mapping_path(&libraries.list, &all[i]));
		fr_jfr_add_varint(&drain->out, all[i].start);
		fr_jfr_add_varint(&drain->out, all[i].end);
		fr_jfr_end_record(&drain->out, start);
	}
}

/* The fork may have come in the middle of a reading. */
void fr_description_after_fork(void)
{
	if (!machine.known)
		memset(&machine, 0, sizeof(machine));
	memset(&libraries, 0, sizeof(libraries));
}
