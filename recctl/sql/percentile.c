/* recctl/sql/percentile.c - the aggregate percentile(value, percent). See module.h.
 *
 * It interpolates between the two nearest values, as SQLite's optional function of that name does.
 * A group is exact up to EXACT_MAX values. Beyond that they are only counted, in buckets that share
 * a double's sign, exponent and first FINE_BITS bits. Each bucket stands for its least and greatest
 * value, with the others spread evenly between, so the error is below 2^-FINE_BITS of the result.
 */
#include "recctl/report.h"
#include "recctl/sql/module.h"
#include "storage/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define EXACT_MAX 100000
#define FINE_BITS 10
#define FINE (1 << FINE_BITS)
#define OCTAVES 4096 /* signs and exponents */
#define SIGN (UINT64_C(1) << 63)

struct bucket {
	uint64_t count;
	double least;
	double greatest;
};

struct percentile {
	double percent;
	uint64_t count;
	double *values; /* that are not yet in a bucket */
	size_t held;
	struct bucket **octaves; /* each is made when it is first needed */
};

/* The bits of a double, changed so that they rise with it. */
static uint64_t ordinal(double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits & SIGN ? ~bits : bits | SIGN;
}

static struct bucket *new_octave(void)
{
	struct bucket *octave = must(malloc(FINE * sizeof(*octave)));

	for (size_t i = 0; i < FINE; i++)
		octave[i] = (struct bucket){ 0, INFINITY, -INFINITY };
	return octave;
}

/* Many at a time, so that the cache misses overlap. */
static void count_values(struct percentile *state)
{
	if (!state->octaves)
		state->octaves = must(calloc(OCTAVES, sizeof(void *)));
	for (size_t i = 0; i < state->held; i++) {
		double value = state->values[i];
		uint64_t number = ordinal(value) >> (52 - FINE_BITS);
		struct bucket **octave = &state->octaves[number / FINE], *bucket;

		if (!*octave)
			*octave = new_octave();
		bucket = &(*octave)[number % FINE];
		*bucket = (struct bucket){ bucket->count + 1, FR_MIN(bucket->least, value),
					   FR_MAX(bucket->greatest, value) };
	}
	state->held = 0;
}

static void add(struct percentile *state, double value)
{
	if (state->held == EXACT_MAX)
		count_values(state);
	if (!state->octaves)
		state->values = grown(state->values, state->held, sizeof(value));
	state->values[state->held++] = value;
	state->count++;
}

static bool is_number(sqlite3_value *value)
{
	int kind = sqlite3_value_type(value);

	return kind == SQLITE_INTEGER || kind == SQLITE_FLOAT;
}

void percentile_step(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	struct percentile *state = must(sqlite3_aggregate_context(context, sizeof(*state)));
	double percent = sqlite3_value_double(arguments[1]);

	(void)count;
	if (!state->count && is_number(arguments[1]) && percent >= 0 && percent <= 100)
		state->percent = percent;
	else if (!state->count || percent != state->percent) {
		sqlite3_result_error(context,
				     "percentile(value, percent): the percent is from 0 to 100, and"
				     " the same for all rows",
				     -1);
		return;
	}
	if (is_number(arguments[0]))
		add(state, sqlite3_value_double(arguments[0]));
	else if (sqlite3_value_type(arguments[0]) != SQLITE_NULL)
		sqlite3_result_error(context, "percentile(value, percent): a value is not a number",
				     -1);
}

/* Moves the value of that rank into its place, with none greater before it or less after it. */
static void select_rank(double *values, int64_t count, int64_t rank)
{
	uint64_t random = 1;

	for (int64_t low = 0, high = count - 1; low < high;) {
		int64_t left = low, right = high;
		double pivot;

		random = random * 6364136223846793005u + 1442695040888963407u;
		pivot = values[low + (int64_t)(random >> 33) % (high - low + 1)];
		while (left <= right) {
			while (values[left] < pivot)
				left++;
			while (values[right] > pivot)
				right--;
			if (left <= right) {
				double other = values[left];

				values[left++] = values[right];
				values[right--] = other;
			}
		}
		low = right < rank ? left : low;
		high = left > rank ? right : high;
	}
}

static double between(double low, double high, double fraction)
{
	return low == high || fraction == 0 ? low : low + (high - low) * fraction;
}

static double value_at(struct percentile *state, uint64_t rank)
{
	if (!state->octaves) {
		select_rank(state->values, (int64_t)state->count, (int64_t)rank);
		return state->values[rank];
	}
	for (size_t i = 0; i < OCTAVES; i++) {
		for (size_t j = 0; state->octaves[i] && j < FINE; j++) {
			const struct bucket *bucket = &state->octaves[i][j];

			if (rank < bucket->count)
				return between(bucket->least, bucket->greatest,
					       rank ? (double)rank / (double)(bucket->count - 1)
						    : 0);
			rank -= bucket->count;
		}
	}
	return NAN;
}

/* Many other databases take a fraction, and nobody asks for such a percentile on purpose. */
static void doubt(double percent)
{
	static bool said;

	if (!said && percent >= 0.5 && percent < 1) {
		hint(0, "percentile() takes a percent, so %g is near the least; did you mean %g?",
		     percent, 100 * percent);
		said = true;
	}
}

void percentile_final(sqlite3_context *context)
{
	struct percentile *state = sqlite3_aggregate_context(context, 0);
	double rank, low;

	if (!state || !state->count)
		return;
	doubt(state->percent);
	if (state->octaves)
		count_values(state);
	rank = state->percent * (double)(state->count - 1) / 100;
	low = value_at(state, (uint64_t)rank);
	sqlite3_result_double(
		context, between(low, value_at(state, (uint64_t)ceil(rank)), rank - floor(rank)));
	for (size_t i = 0; state->octaves && i < OCTAVES; i++)
		free(state->octaves[i]);
	free(state->octaves);
	free(state->values);
}
