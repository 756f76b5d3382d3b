/* recctl/range.c - see range.h. */
#include "recctl/range.h"

#include "storage/error.h"
#include "storage/units.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <time.h>

#define SECOND 1000000000
#define TEXT_MAX 80
#define DIGITS "0123456789"

/* A date and a time as they were written. */
struct written {
	struct tm fields;
	int64_t fraction_ns;
	long offset; /* seconds east of UTC */
	bool has_date;
	bool has_zone;
};

static int refuse(const char *cause)
{
	return fr_fail(-EINVAL, "%s", cause);
}

/* Upper case, with single spaces and none at the ends. */
static bool squeeze(const char *text, char out[TEXT_MAX])
{
	size_t length = 0;

	for (; *text && length < TEXT_MAX - 1; text++) {
		if (!isspace((unsigned char)*text))
			out[length++] = *text;
		else if (length && out[length - 1] != ' ')
			out[length++] = ' ';
	}
	out[length - (length && out[length - 1] == ' ')] = '\0';
	return !*text;
}

static const char *take_clock(const char *at, struct written *written)
{
	at = strptime(at, "%H:%M", &written->fields);
	if (!at || *at != ':')
		return at;
	at = strptime(at, ":%S", &written->fields);
	if (!at || (*at != '.' && *at != ',') || !isdigit((unsigned char)at[1]))
		return at;
	at++;
	for (int64_t place = SECOND / 10; isdigit((unsigned char)*at); place /= 10)
		written->fraction_ns += place * (*at++ - '0');
	return at;
}

static int take_written(const char *at, struct written *written)
{
	struct tm zone = { 0 };

	written->has_date = at[strspn(at, DIGITS)] == '-';
	if (written->has_date) {
		at = strspn(at, DIGITS) == 4 ? strptime(at, "%Y-%m-%d", &written->fields) : NULL;
		if (!at)
			return refuse("not a date of the form YYYY-MM-DD");
		at += *at == ' ';
	}
	if (isdigit((unsigned char)*at) || *at == 'T') {
		at = take_clock(at + (*at == 'T'), written);
		if (!at)
			return refuse("not a time of day from 00:00 to 23:59:59");
		at += *at == ' ';
	}
	written->has_zone = *at;
	if (!*at || !strcmp(at, "UTC"))
		return 0;
	at = strptime(at, "%z", &zone);
	if (!at || *at)
		return refuse("only a zone such as Z or +02:00 may follow the time");
	written->offset = zone.tm_gmtoff;
	return 0;
}

/* A local time can occur twice, or never, on the day that the clocks change. */
static int local_seconds(time_t as_utc, time_t *seconds)
{
	const time_t day = 86400;
	struct tm probe;
	int found = 0;

	for (time_t near = as_utc - day; near <= as_utc + day; near += 2 * day) {
		long offset = localtime_r(&near, &probe)->tm_gmtoff;
		time_t candidate = as_utc - offset;

		if (localtime_r(&candidate, &probe)->tm_gmtoff != offset ||
		    (found && candidate == *seconds))
			continue;
		*seconds = candidate;
		found++;
	}
	if (found > 1)
		return refuse("ambiguous, since the clocks went back then: add a zone like +02:00");
	return found ? 0 : refuse("no such local time, since the clocks went forward then");
}

static int to_ns(const struct written *written, int days_back, int64_t *ns)
{
	struct tm fields = written->fields;
	time_t seconds = timegm(&fields);
	int err = 0;

	if (fields.tm_mday != written->fields.tm_mday || fields.tm_sec != written->fields.tm_sec)
		return refuse("no such date or time");
	seconds -= days_back * 86400L;
	if (written->has_zone)
		seconds -= written->offset;
	else
		err = local_seconds(seconds, &seconds);
	if (err)
		return err;
	if (seconds <= INT64_MIN / SECOND || seconds >= INT64_MAX / SECOND)
		return refuse("outside the years 1678 to 2261");
	*ns = seconds * SECOND + written->fraction_ns;
	return 0;
}

static int parse_absolute(const char *text, int64_t now, int64_t after, int64_t *ns)
{
	struct written written = { 0 };
	int err = take_written(text, &written);
	time_t seconds = now / SECOND + written.offset;
	int64_t yesterday = 0;
	struct tm today;

	if (err)
		return err;
	if (written.has_date)
		return to_ns(&written, 0, ns);
	(written.has_zone ? gmtime_r : localtime_r)(&seconds, &today);
	written.fields.tm_year = today.tm_year;
	written.fields.tm_mon = today.tm_mon;
	written.fields.tm_mday = today.tm_mday;
	err = to_ns(&written, 0, ns);
	if (err || *ns <= now)
		return err;
	err = to_ns(&written, 1, &yesterday);
	if (!err && yesterday > after)
		*ns = yesterday;
	return err;
}

static int parse_midnight(int64_t now, int days_back, int64_t *ns)
{
	struct written written = { 0 };
	time_t seconds = now / SECOND;

	localtime_r(&seconds, &written.fields);
	written.fields.tm_hour = written.fields.tm_min = written.fields.tm_sec = 0;
	return to_ns(&written, days_back, ns);
}

/* From what was typed, since the case of an M matters. */
static int parse_relative(const char *given, int64_t now, int64_t *ns)
{
	char text[TEXT_MAX];
	size_t length;
	uint64_t ago;

	squeeze(given, text);
	length = strlen(text);
	if (length > 3 && !strcasecmp(text + length - 3, "ago"))
		text[length - 3 - (text[length - 4] == ' ')] = '\0';
	if (!text[strspn(text, DIGITS ".")])
		return refuse("a bare number is ambiguous: add a unit, as in 5m or 5s");
	if (fr_parse_duration(text, &ago))
		return -EINVAL;
	*ns = now - (int64_t)ago;
	return 0;
}

static int parse_time(const char *given, int64_t now, int64_t after, int64_t *ns)
{
	char text[TEXT_MAX] = "";
	size_t digits;

	if (!squeeze(given, text))
		return refuse("too long to be a time");
	for (char *at = text; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	if (!strcmp(text, "NOW")) {
		*ns = now;
		return 0;
	}
	if (!strcmp(text, "TODAY") || !strcmp(text, "YESTERDAY"))
		return parse_midnight(now, *text == 'Y', ns);
	/* As journalctl has it. */
	if (*text == '-' && text[1 + strspn(text + 1, DIGITS ".")] != ':')
		return parse_relative(strchr(given, '-') + 1, now, ns);
	digits = strspn(text, DIGITS);
	if (!digits && *text != '.')
		return refuse(*text ? "not a time" : "empty");
	if (text[digits] == '/' || (digits == 8 && text[digits] == 'T') ||
	    (text[digits] == '.' && text[digits + 1 + strspn(text + digits + 1, DIGITS)] == '.'))
		return refuse("ambiguous: write a date as YYYY-MM-DD");
	if (text[digits] == ':' || text[digits] == '-')
		return parse_absolute(text, now, after, ns);
	return parse_relative(given, now, ns);
}

int range_parse(const char *since, const char *until, int64_t now, struct range *range)
{
	*range = RANGE_ALL;
	if (since && parse_time(since, now, INT64_MIN, &range->since))
		return fr_fail(-EINVAL, "--since '%s': %s", since, frec_error());
	if (until && parse_time(until, now, range->since, &range->until))
		return fr_fail(-EINVAL, "--until '%s': %s", until, frec_error());
	if (since && until && range->since >= range->until)
		return fr_fail(-EINVAL, "--since '%s' is not before --until '%s'", since, until);
	return 0;
}
