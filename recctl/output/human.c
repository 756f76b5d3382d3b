/* recctl/output/human.c - see human.h. */
#include "recctl/output/human.h"

#include <time.h>

#define SECOND 1000000000

void put_time(struct fr_bytes *out, int64_t ns)
{
	/* Events come thousands to the second. */
	static time_t known_second;
	static char known[32];
	int64_t fraction = ns % SECOND;
	time_t second = ns / SECOND - (fraction < 0);
	struct tm local;

	if (second != known_second || !*known) {
		strftime(known, sizeof(known), "%F %T.", localtime_r(&second, &local));
		known_second = second;
	}
	put(out, known);
	put_digits(out, (uint64_t)(fraction < 0 ? fraction + SECOND : fraction) / 1000, 6);
}

/* Three digits or more, in the largest unit that leaves a whole part. Rounds down, so that an
 * amount never seems to have reached the next unit. */
static void put_scaled(struct fr_bytes *out, uint64_t amount, uint64_t step,
		       const char *const *units)
{
	uint64_t unit = 1, whole, hundredths;

	for (; units[1] && amount / step >= unit; units++)
		unit *= step;
	whole = amount / unit;
	put_unsigned(out, whole);
	if (unit > 1 && whole < 100) {
		hundredths = (uint64_t)((unsigned __int128)(amount % unit) * 100 / unit);
		put_char(out, '.');
		put_digits(out, whole < 10 ? hundredths : hundredths / 10, whole < 10 ? 2 : 1);
	}
	put(out, *units);
}

void put_duration(struct fr_bytes *out, int64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s", NULL };
	uint64_t amount = ns < 0 ? -(uint64_t)ns : (uint64_t)ns, seconds = amount / SECOND;
	bool hours = seconds >= 3600;

	if (ns < 0)
		put_char(out, '-');
	if (seconds < 60) {
		put_scaled(out, amount, 1000, units);
		return;
	}
	amount = hours ? seconds / 60 : seconds;
	put_unsigned(out, amount / 60);
	put_char(out, hours ? 'h' : 'm');
	put_digits(out, amount % 60, 2);
	put_char(out, hours ? 'm' : 's');
}

void put_size(struct fr_bytes *out, uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL };

	put_scaled(out, bytes, 1024, units);
}

void put_count(struct fr_bytes *out, uint64_t count, const char *noun)
{
	put_unsigned(out, count);
	put_char(out, ' ');
	put(out, noun);
	put(out, count == 1 ? "" : "s");
}
