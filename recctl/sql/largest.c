/* recctl/sql/largest.c - the aggregate nth_largest(value, n), over integers. See module.h.
 *
 * It gives the bound for "the last n of each group" in one pass, where a window function would
 * sort every row. With fewer than n values it gives the least.
 */
#include "recctl/output/put.h"
#include "recctl/sql/module.h"

#include <stdlib.h>

/* The largest so far, as a heap with the least of them first. */
struct largest {
	int64_t *heap;
	size_t count;
	size_t wanted;
};

static void push(struct largest *state, int64_t value)
{
	size_t at = state->count++;

	state->heap = grown(state->heap, at, sizeof(value));
	for (; at && state->heap[(at - 1) / 2] > value; at = (at - 1) / 2)
		state->heap[at] = state->heap[(at - 1) / 2];
	state->heap[at] = value;
}

static void replace_least(struct largest *state, int64_t value)
{
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < state->count; at = child) {
		child += child + 1 < state->count && state->heap[child + 1] < state->heap[child];
		if (state->heap[child] >= value)
			break;
		state->heap[at] = state->heap[child];
	}
	state->heap[at] = value;
}

void nth_largest_step(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	struct largest *state = must(sqlite3_aggregate_context(context, sizeof(*state)));
	int kind = sqlite3_value_type(arguments[0]);
	int64_t value = sqlite3_value_int64(arguments[0]);

	(void)count;
	if (!state->wanted)
		state->wanted = (size_t)FR_MAX(sqlite3_value_int64(arguments[1]), 0);
	if (!state->wanted || (kind != SQLITE_INTEGER && kind != SQLITE_NULL))
		sqlite3_result_error(
			context, "nth_largest(value, n): both are whole numbers, and n is above 0",
			-1);
	else if (kind == SQLITE_INTEGER && state->count < state->wanted)
		push(state, value);
	else if (kind == SQLITE_INTEGER && value > state->heap[0])
		replace_least(state, value);
}

void nth_largest_final(sqlite3_context *context)
{
	struct largest *state = sqlite3_aggregate_context(context, 0);

	if (!state || !state->count)
		return;
	sqlite3_result_int64(context, state->heap[0]);
	free(state->heap);
}
