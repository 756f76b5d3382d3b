/* recctl/sql/time_bucket.c - the function time_bucket(width, time). See module.h. */
#include "recctl/report.h"
#include "recctl/sql/catalog.h"
#include "recctl/sql/module.h"
#include "storage/error.h"
#include "storage/units.h"

/* Returns 0 after an error. A text is parsed once, and kept as a pointer's bits. */
static int64_t width_of(sqlite3_context *context, sqlite3_value *value)
{
	uint64_t width = (uintptr_t)sqlite3_get_auxdata(context, 0);
	const char *why = "the width comes first, and is above 0: '1s', '5m' or nanoseconds";
	char *message;

	if (width)
		return (int64_t)width;
	if (sqlite3_value_type(value) != SQLITE_TEXT)
		width = (uint64_t)sqlite3_value_int64(value);
	else if (fr_parse_duration((const char *)sqlite3_value_text(value), &width))
		why = frec_error();
	if (width && width < BUCKET_MAX) {
		sqlite3_set_auxdata(context, 0, (void *)(uintptr_t)width, NULL);
		return (int64_t)width;
	}
	message = must(sqlite3_mprintf("time_bucket(width, time): %s", why));
	sqlite3_result_error(context, message, -1);
	sqlite3_free(message);
	return 0;
}

void time_bucket_function(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	int64_t width = width_of(context, arguments[0]);
	int kind = sqlite3_value_numeric_type(arguments[1]);
	struct cell start;

	(void)count;
	if (!width || kind == SQLITE_NULL)
		return;
	if (kind != SQLITE_INTEGER && kind != SQLITE_FLOAT) {
		sqlite3_result_error(context,
				     "time_bucket(width, time): the width comes first, and the time"
				     " is in nanoseconds",
				     -1);
		return;
	}
	start = bucket_of(width, sqlite3_value_int64(arguments[1]));
	if (start.kind != CELL_NULL)
		sqlite3_result_int64(context, start.integer);
}
