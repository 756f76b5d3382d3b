/* storage/units.c - see units.h. Digits are read here since strtod follows the host's locale. */
#include "storage/units.h"

#include "storage/error.h"
#include "storage/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define SECOND UINT64_C(1000000000)

struct unit {
	uint64_t worth;
	const char *names; /* each followed by a space; the first is used for output */
};

struct quantity {
	const char *what;
	const char *examples;
	uint64_t bare; /* the worth of a number without a unit; 0 if that is ambiguous */
	struct unit units[9];
};

static const struct quantity durations = {
	"duration",
	"500ms, 90s, 5min or 1.5h",
	0,
	{
		{ 604800 * SECOND, "w wk week weeks " },
		{ 86400 * SECOND, "d day days " },
		{ 3600 * SECOND, "h hr hrs hour hours " },
		{ 60 * SECOND, "m min mins minute minutes " },
		{ SECOND, "s sec secs second seconds " },
		{ 1000000, "ms msec millis millisecond milliseconds " },
		{ 1000, "us \u00b5s \u03bcs usec micros microsecond microseconds " },
		{ 1, "ns nsec nanos nanosecond nanoseconds " },
	},
};

static const struct quantity sizes = {
	"size",
	"512KiB, 64M or 1.5GB",
	1,
	{
		{ UINT64_C(1) << 40, "TiB t tb ti terabyte terabytes " },
		{ 1 << 30, "GiB g gb gi gigabyte gigabytes " },
		{ 1 << 20, "MiB m mb mi megabyte megabytes " },
		{ 1 << 10, "KiB k kb ki kilobyte kilobytes " },
		{ 1, "B byte bytes " },
	},
};

/* Not strncasecmp(), which follows the host's locale. */
static bool same_start(const char *a, const char *b, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (fr_fold(a[i]) != fr_fold(b[i]) || !a[i])
			return false;
	return true;
}

static uint64_t worth_of(const struct quantity *quantity, const char *name, size_t length)
{
	for (const struct unit *unit = quantity->units; unit->worth; unit++)
		for (const char *at = unit->names; *at; at = strchr(at, ' ') + 1)
			if (same_start(at, name, length) && at[length] == ' ')
				return unit->worth;
	return 0;
}

/* Reads digits with an optional point as number / scale. Returns the end, or NULL. */
static const char *read_number(const char *at, unsigned __int128 *number, uint64_t *scale)
{
	size_t whole = strspn(at, DIGITS);
	size_t fraction = at[whole] == '.' ? strspn(at + whole + 1, DIGITS) : 0;
	const char *end = at + whole + (at[whole] == '.') + fraction;

	if (whole + fraction == 0)
		return NULL;
	*number = 0;
	*scale = 1;
	for (size_t i = 0; i < whole && *number <= UINT64_MAX; i++)
		*number = *number * 10 + (unsigned)(at[i] - '0');
	for (size_t i = 0; i < fraction && i < 12 && *number <= UINT64_MAX; i++, *scale *= 10)
		*number = *number * 10 + (unsigned)(at[whole + 1 + i] - '0');
	return end;
}

/* Countries differ on which of comma and point marks a fraction, and which groups thousands. */
static int refuse_separators(const char *text)
{
	for (const char *at = text; *(at += strcspn(at, DIGITS));) {
		size_t whole = strspn(at, DIGITS);
		const char *mark = at + whole;
		size_t after = *mark ? strspn(mark + 1, DIGITS) : 0;

		if (after && strchr(",'_ ", *mark))
			return fr_fail(-EINVAL,
				       "'%s' is ambiguous: write a fraction with a point, and "
				       "thousands with no separator",
				       text);
		if (*mark == '.' && after == 3 && whole <= 3 && *at != '0')
			return fr_fail(
				-EINVAL,
				"'%s' is ambiguous: write %.*s%.3s for thousands, or %.*s0 for "
				"a fraction",
				text, (int)whole, at, mark + 1, (int)whole + 4, at);
		at = *mark == '.' ? mark + 1 + after : mark;
	}
	return 0;
}

static int parse(const struct quantity *quantity, const char *text, uint64_t *out)
{
	const char *at = text + strspn(text, SPACES);
	uint64_t previous = UINT64_MAX, scale, worth = 0;
	unsigned __int128 total = 0, number;

	if (refuse_separators(text))
		return -EINVAL;
	/* Several terms add up if their units fall, as in "1h 30m". */
	do {
		size_t length;

		at = read_number(at, &number, &scale);
		if (!at)
			break;
		at += strspn(at, SPACES);
		length = strcspn(at, SPACES DIGITS ".");
		if (!length && !*at && previous == UINT64_MAX) {
			worth = number ? quantity->bare : 1;
			if (!worth)
				return fr_fail(-EINVAL, "'%s' needs a unit, as in %s", text,
					       quantity->examples);
		} else {
			worth = length ? worth_of(quantity, at, length) : 0;
		}
		if (!worth || worth >= previous) {
			at = NULL;
			break;
		}
		previous = worth;
		total += number * worth / scale;
		at += length;
		at += strspn(at, SPACES);
	} while (*at);
	if (!at)
		return fr_fail(-EINVAL, "'%s' is not a %s such as %s", text, quantity->what,
			       quantity->examples);
	if (total > INT64_MAX / 2)
		return fr_fail(-EINVAL, "'%s' is too large", text);
	*out = (uint64_t)total;
	return 0;
}

static const char *spell(const struct unit *unit, uint64_t value, char room[FR_UNITS_MAX])
{
	while (value % unit->worth)
		unit++;
	snprintf(room, FR_UNITS_MAX, "%" PRIu64 "%.*s", value / unit->worth,
		 value ? (int)strcspn(unit->names, " ") : 0, unit->names);
	return room;
}

int fr_parse_duration(const char *text, uint64_t *ns)
{
	int err = parse(&durations, text, ns);
	const char *unit = text + strspn(text, SPACES DIGITS ".");

	/* To systemd and ISO 8601 it is a month. After another unit, as in 1H30M, it cannot be. */
	if (!err && *unit == 'M' && !strcspn(unit + 1, SPACES DIGITS "."))
		return fr_fail(-EINVAL,
			       "'%s' is ambiguous: M may mean minutes or months; write min, or "
			       "days as in 30d",
			       text);
	return err;
}

int fr_parse_size(const char *text, uint64_t *bytes)
{
	return parse(&sizes, text, bytes);
}

const char *fr_spell_duration(uint64_t ns, char room[FR_UNITS_MAX])
{
	/* From hours down: "24h" reads better than "1d". */
	return spell(durations.units + 2, ns, room);
}

const char *fr_spell_size(uint64_t bytes, char room[FR_UNITS_MAX])
{
	return spell(sizes.units, bytes, room);
}
