/* recorder/keys.c - see keys.h. */
#include "recorder/keys.h"

#include "storage/error.h"
#include "storage/text.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define KNOB(name) (FR_KEY_KNOBS + FR_KNOB_##name)

/* clang-format off */
const struct fr_key_row fr_key_rows[] = {
	[FR_KEY_DIR] = { "dir", FR_VALUE_TEXT, true, "flightrec/SERVICE in the state directory",
		.meaning = "The repository, shared by all runs and workers of a service" },
	[FR_KEY_SERVICE] = { "service", FR_VALUE_TEXT, true, "the name it was started by",
		.meaning = "The name that recctl knows the process by" },
	[FR_KEY_ARENA] = { "arena", FR_VALUE_TEXT, true, "/dev/shm",
		.meaning = "The directory for the arena, best on tmpfs" },
	[FR_KEY_SKIP] = { "skip", FR_VALUE_TEXT, true, "none",
		.meaning = "A preloaded program that never records; may be repeated" },
	[FR_KEY_MEMORY] = { "memory", FR_VALUE_SIZE, true, "16MiB", "1MiB", "1GiB",
		.meaning = "The most that the arena grows to: all buffers, pools and tables" },
	[FR_KEY_DISK] = { "disk", FR_VALUE_SWITCH, true, "on",
		.meaning = "With off, chunks stay beside the arena until a dump" },
	[FR_KEY_HISTORY] = { "history", FR_VALUE_SIZE, false, "32MiB", "64KiB",
		.meaning = "How much all runs keep beside their arenas while the disk is off or "
			   "failing" },
	[FR_KEY_FLUSH] = { "flush", FR_VALUE_DURATION, false, "1s", "1ms",
		.meaning = "The longest wait before an event is in the open chunk" },
	[FR_KEY_CHUNK_SIZE] = { "chunk-size", FR_VALUE_SIZE, false, "12MiB", "4KiB", "1GiB",
		.meaning = "Rotate at this size, or sooner if max-size or history is small or "
			   "shared" },
	[FR_KEY_CHUNK_AGE] = { "chunk-age", FR_VALUE_DURATION, false, "1m", "1ms",
		.meaning = "Rotate at this age" },
	[FR_KEY_MAX_SIZE] = { "max-size", FR_VALUE_SIZE, false, "256MiB", "64KiB",
		.meaning = "The most that the repository holds, for all its processes together" },
	[FR_KEY_MAX_AGE] = { "max-age", FR_VALUE_DURATION, false, "24h", "1ms",
		.meaning = "Remove the repository's files that are older than this" },
	[FR_KEY_CHILDREN] = { "children", FR_VALUE_CHILDREN, false, "all",
		.meaning = "Which descendants record: none, fork, or all that are preloaded" },
	[FR_KEY_DUMP_BEFORE] = { "dump-before", FR_VALUE_DURATION, false, "1m",
		.meaning = "How far back from its cause a triggered dump reaches" },
	[FR_KEY_DUMP_AFTER] = { "dump-after", FR_VALUE_DURATION, false, "1s",
		.meaning = "How long after its cause a triggered dump ends" },
	[FR_KEY_DUMP_COOLDOWN] = { "dump-cooldown", FR_VALUE_DURATION_OR_ZERO, false, "5m",
		.meaning = "How long after a trigger further ones are only counted" },
	[FR_KEY_DUMP_ON_EXIT] = { "dump-on-exit", FR_VALUE_SWITCH, false, "off",
		.meaning = "Write a triggered dump when the recording stops" },
	[KNOB(CPU)] = { "cpu", FR_VALUE_DURATION, false, "off", "1ms", "1h", .on = "10ms",
		.meaning = "Sample each thread's stack after this much CPU time" },
	[KNOB(WALL)] = { "wall", FR_VALUE_DURATION, false, "off", "1ms", "1h", .on = "100ms",
		.meaning = "Sample each thread's stack this often, which can cut sleeps short" },
	[KNOB(HEAP)] = { "heap", FR_VALUE_SIZE, false, "off", "1KiB", "1GiB", .on = "512KiB",
		.meaning = "Sample allocations, at this mean distance" },
	[KNOB(LOCKS)] = { "locks", FR_VALUE_DURATION, false, "off", "1us", "1h", .on = "1ms",
		.meaning = "Record waits for mutexes and rwlocks that are this long" },
	[KNOB(FAULTS)] = { "faults", FR_VALUE_FAULTS, false, "off", .on = "major",
		.meaning = "Record page faults: major, or all that are in mapped files too" },
	[KNOB(STATS)] = { "stats", FR_VALUE_DURATION, false, "1s", "10ms", "1h", .on = "1s",
		.meaning = "Record the process's statistics this often, and describe it" },
	[KNOB(SIGNAL)] = { "signal", FR_VALUE_SIGNAL, true, "URG",
		.meaning = "The signal for cpu and wall" },
	[KNOB(FD_SHARE)] = { "faults-share", FR_VALUE_PERCENT, false, "25%", "1%", "90%",
		.meaning = "How much of the limit on descriptors faults may use" },
	[KNOB(FD_RAISE)] = { "faults-raise-limit", FR_VALUE_SWITCH, false, "off",
		.meaning = "Whether faults may raise the soft limit on descriptors" },

	{ "enable", FR_VALUE_PATTERN, false, "*", .rule = FR_RULE_ENABLED,
		.meaning = "Record the events that match; may be repeated" },
	{ "disable", FR_VALUE_PATTERN, false, "none", .rule = FR_RULE_ENABLED,
		.meaning = "Do not record the events that match; may be repeated" },
	{ ".threshold", FR_VALUE_DURATION_OR_ZERO, false, "0", .rule = FR_RULE_THRESHOLD,
		.meaning = "Leave out timed events that are shorter" },
	{ ".rate", FR_VALUE_RATE, false, "off", .rule = FR_RULE_RATE,
		.meaning = "The most events of each type in a second; the rest are counted" },
	{ ".stack", FR_VALUE_SWITCH, false, "as defined", .rule = FR_RULE_STACK,
		.meaning = "Whether the call stack is recorded" },
	{ ".dump-over", FR_VALUE_DURATION_OR_OFF, false, "off", .rule = FR_RULE_DUMP_OVER,
		.meaning = "Trigger a dump when a timed event is longer" },
	{ "config", FR_VALUE_FILE, false, "none",
		.meaning = "A file of more settings, one a line, with # comments" },
	{ 0 },
};
/* clang-format on */

static const char *const switch_words[] = { "off", "on", "false", "true", "no", "yes", "0", "1" };
static const char *const children_words[] = { "none", "fork", "all" };
static const char *const faults_words[] = { "off", "major", "all" };

/* The words alternate between no and yes. */
static int parse_word(const char *const *words, size_t count, const char *text, uint64_t *value)
{
	for (size_t i = 0; i < count; i++) {
		*value = i % 2;
		if (fr_same_name(text, words[i]))
			return 0;
	}
	return fr_fail(-EINVAL, "'%s' is neither %s nor %s", text, words[1], words[0]);
}

/* Besides the three words, no is the first and yes the second. */
static int parse_choice(const char *const words[3], const char *text, uint64_t *value)
{
	for (*value = 0; *value < 3; ++*value)
		if (fr_same_name(text, words[*value]))
			return 0;
	if (!parse_word(switch_words, FR_COUNT(switch_words), text, value))
		return 0;
	return fr_fail(-EINVAL, "'%s' is none of %s, %s and %s", text, words[0], words[1],
		       words[2]);
}

static const char *spell_signal(int signal, char room[FR_UNITS_MAX])
{
	if (signal < SIGRTMIN)
		return sigabbrev_np(signal);
	snprintf(room, FR_UNITS_MAX, "RTMIN+%d", signal - SIGRTMIN);
	return room;
}

/* The others cannot be caught, or mean something to the kernel or to every program. */
static int parse_signal(const char *text, uint64_t *value)
{
	static const int usable[] = { SIGPROF, SIGVTALRM, SIGALRM, SIGUSR1,  SIGUSR2,
				      SIGURG,  SIGWINCH,  SIGPWR,  SIGSTKFLT };
	bool prefixed =
		fr_fold(text[0]) == 's' && fr_fold(text[1]) == 'i' && fr_fold(text[2]) == 'g';
	const char *name = text + (prefixed ? 3 : 0);
	char room[FR_UNITS_MAX], number[16];

	for (int i = 0; i < (int)FR_COUNT(usable) + SIGRTMAX - SIGRTMIN + 1; i++) {
		int signal = i < (int)FR_COUNT(usable) ? usable[i]
						       : SIGRTMIN + i - (int)FR_COUNT(usable);

		*value = (uint64_t)signal;
		snprintf(number, sizeof(number), "%d", signal);
		if (fr_same_name(name, spell_signal(signal, room)) || !strcmp(text, number) ||
		    (signal == SIGRTMIN && fr_same_name(name, "RTMIN")) ||
		    (signal == SIGRTMAX && fr_same_name(name, "RTMAX")))
			return 0;
	}
	return fr_fail(-EINVAL,
		       "'%s' is none of PROF, VTALRM, ALRM, USR1, USR2, URG, WINCH, PWR, STKFLT "
		       "and RTMIN+N",
		       text);
}

static int parse_percent(const char *text, uint64_t *value)
{
	size_t digits = strspn(text, "0123456789");
	const char *unit = text + digits + strspn(text + digits, " ");

	*value = strtoull(text, NULL, 10);
	if (!digits || strcmp(unit, "%") != 0)
		return fr_fail(-EINVAL, "'%s' is not a whole percentage such as 25%%", text);
	return 0;
}

static int parse_rate(const char *text, uint64_t *value)
{
	size_t digits = strspn(text, "0123456789");
	const char *unit = text + digits + strspn(text + digits, " ");

	*value = strtoull(text, NULL, 10);
	if (*unit == '/') {
		unit += 1 + strspn(unit + 1, " ");
		if (fr_same_name(unit, "s") || fr_same_name(unit, "sec") ||
		    fr_same_name(unit, "second"))
			unit = "";
	}
	if (digits && *unit && strchr(",.'_", *unit))
		return fr_fail(-EINVAL,
			       "'%s' is not a rate: write a whole number with no separator", text);
	if (!digits || *unit)
		return fr_fail(-EINVAL, "'%s' is not a rate per second such as 100, 100/s or off",
			       text);
	if (*value > FR_RATE_MAX)
		return fr_fail(-EINVAL, "'%s' is more than %d/s; off means no limit", text,
			       FR_RATE_MAX);
	return 0;
}

static int parse_bare(enum fr_value_kind kind, const char *text, uint64_t *value)
{
	*value = FR_RULE_OFF;
	if ((kind == FR_VALUE_RATE || kind == FR_VALUE_DURATION_OR_OFF) &&
	    fr_same_name(text, "off"))
		return 0;
	switch (kind) {
	case FR_VALUE_SIZE:
		return fr_parse_size(text, value);
	case FR_VALUE_DURATION_OR_ZERO:
		return fr_parse_duration(fr_same_name(text, "off") ? "0" : text, value);
	case FR_VALUE_SWITCH:
		return parse_word(switch_words, FR_COUNT(switch_words), text, value);
	case FR_VALUE_CHILDREN:
		return parse_choice(children_words, text, value);
	case FR_VALUE_FAULTS:
		return parse_choice(faults_words, text, value);
	case FR_VALUE_SIGNAL:
		return parse_signal(text, value);
	case FR_VALUE_PERCENT:
		return parse_percent(text, value);
	case FR_VALUE_RATE:
		return parse_rate(text, value);
	default:
		return fr_parse_duration(text, value);
	}
}

int fr_value_parse(const struct fr_key_row *row, const char *text, uint64_t *value)
{
	uint64_t bound;
	int err;

	/* Not 0 and 1, which may be meant as amounts. */
	if (row->on && !parse_word(switch_words, FR_COUNT(switch_words) - 2, text, value)) {
		if (!*value)
			return 0;
		text = row->on;
	}
	err = parse_bare(row->kind, text, value);
	if (!err && row->least && !parse_bare(row->kind, row->least, &bound) && *value < bound)
		return fr_fail(-EINVAL, "'%s' is below the least, %s%s", text, row->least,
			       row->on ? "; off turns it off" : "");
	if (!err && row->most && !parse_bare(row->kind, row->most, &bound) && *value > bound)
		return fr_fail(-EINVAL, "'%s' is above the most, %s", text, row->most);
	return err;
}

const char *fr_value_spell(const struct fr_key_row *row, uint64_t value, char room[FR_UNITS_MAX])
{
	if (value == FR_RULE_OFF || (row->on && !value))
		return "off";
	switch (row->kind) {
	case FR_VALUE_SIZE:
		return fr_spell_size(value, room);
	case FR_VALUE_SWITCH:
		return switch_words[value != 0];
	case FR_VALUE_CHILDREN:
		return children_words[value];
	case FR_VALUE_FAULTS:
		return faults_words[value];
	case FR_VALUE_SIGNAL:
		return spell_signal((int)value, room);
	case FR_VALUE_PERCENT:
		snprintf(room, FR_UNITS_MAX, "%" PRIu64 "%%", value);
		return room;
	case FR_VALUE_RATE:
		snprintf(room, FR_UNITS_MAX, "%" PRIu64 "/s", value);
		return room;
	default:
		return fr_spell_duration(value, room);
	}
}

void fr_settings_describe(FILE *out, bool markdown)
{
	for (const struct fr_key_row *row = fr_key_rows; row->name; row++) {
		const char *event = *row->name == '.' ? "EVENT" : "";

		fprintf(out, markdown ? "| `%s%s` | `%s` | %s" : "  %s%s (%s)\n      %s", event,
			row->name, row->initial, row->meaning);
		if (row->least)
			fprintf(out, row->most ? "; %s to %s" : "; at least %s", row->least,
				row->most);
		if (row->on)
			fprintf(out, "; on is %s", row->on);
		fprintf(out, "%s%s\n", row->fixed ? ". Only at the start." : ".",
			markdown ? " |" : "");
	}
}
