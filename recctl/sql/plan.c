/* recctl/sql/plan.c - see plan.h. */
#include "recctl/sql/plan.h"

#include "storage/units.h"

#include <math.h>

/* Guesses at the share of the rows that a condition leaves. */
#define EQUAL_SHARE 0.01
#define BOUND_SHARE 0.1
/* Above 2^53 a double stands for many integers, up to this many. */
#define DOUBLE_STEP 2048

static bool is_lower_bound(int op)
{
	return op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE;
}

static bool is_upper_bound(int op)
{
	return op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE;
}

static bool is_type(const struct event_table *table, int column)
{
	return !table->type && column == COLUMN_TYPE;
}

/* A term is worth having if it rules out chunks, or joins. Each value of an IN, and each side of
 * an OR, would be a scan of its own. */
static bool is_useful(const struct event_table *table, sqlite3_index_info *info, int index)
{
	const struct sqlite3_index_constraint *term = &info->aConstraint[index];
	bool equal =
		term->op == SQLITE_INDEX_CONSTRAINT_EQ || term->op == SQLITE_INDEX_CONSTRAINT_IS;
	sqlite3_value *constant;

	if (!term->usable || term->iColumn < 0 || sqlite3_vtab_in(info, index, -1) ||
	    sqlite3_stricmp(sqlite3_vtab_collation(info, index), "BINARY"))
		return false;
	if (term->op == SQLITE_INDEX_CONSTRAINT_ISNOTNULL)
		return term->iColumn == COLUMN_DURATION;
	if (!equal && !is_lower_bound(term->op) && !is_upper_bound(term->op))
		return false;
	return term->iColumn <= COLUMN_DURATION || (equal && is_type(table, term->iColumn)) ||
	       sqlite3_vtab_rhs_value(info, index, &constant) != SQLITE_OK;
}

static bool is_key(const struct group_order *order, size_t column)
{
	for (size_t i = 0; i < order->count; i++)
		if (order->columns[i] == column)
			return true;
	return false;
}

/* Grouping comes before the WHERE, so it does not pay if each row has a long text to carry. */
static bool choose_order(const struct event_table *table, sqlite3_index_info *info,
			 struct plan *plan)
{
	struct group_order *order = &plan->order;

	if (!info->nOrderBy || info->nOrderBy > GROUP_KEYS_MAX || sqlite3_vtab_distinct(info) != 1)
		return false;
	for (int i = 0; i < info->nOrderBy; i++) {
		if (info->aOrderBy[i].iColumn < 0)
			return false;
		order->columns[order->count] = (uint16_t)info->aOrderBy[i].iColumn;
		order->descending[order->count++] = info->aOrderBy[i].desc;
	}
	return (!plan_uses(plan, COLUMN_STACK) || is_key(order, COLUMN_STACK)) &&
	       (table->type || !plan_uses(plan, COLUMN_FIELDS));
}

void plan_choose(const struct event_table *table, sqlite3_index_info *info, struct plan *plan)
{
	double share = 1;

	memset(plan, 0, sizeof(*plan));
	plan->used = info->colUsed;
	for (int i = 0; i < info->nConstraint && plan->term_count < PLAN_TERMS_MAX; i++) {
		const struct sqlite3_index_constraint *term = &info->aConstraint[i];

		if (!is_useful(table, info, i))
			continue;
		plan->terms[plan->term_count++] =
			(struct term){ (uint16_t)term->iColumn, term->op };
		info->aConstraintUsage[i].argvIndex = (int)plan->term_count;
		if (is_lower_bound(term->op) || is_upper_bound(term->op))
			share *= BOUND_SHARE;
		else if (term->op != SQLITE_INDEX_CONSTRAINT_ISNOTNULL)
			share *= EQUAL_SHARE;
	}
	info->orderByConsumed = choose_order(table, info, plan);
	if (!info->orderByConsumed)
		memset(&plan->order, 0, sizeof(plan->order));
	info->estimatedRows = 1 + (int64_t)((double)table->rows * share);
	info->estimatedCost = 1 + (double)(table->scan_cost + 1) * share;
}

/* An integer that is no more than the value or, if `above`, no less. */
static int64_t bound_near(sqlite3_value *value, bool above)
{
	double real = sqlite3_value_double(value);

	if (sqlite3_value_type(value) == SQLITE_INTEGER)
		return sqlite3_value_int64(value);
	real = above ? ceil(real) + DOUBLE_STEP : floor(real) - DOUBLE_STEP;
	return real >= 0x1p63 ? INT64_MAX : real <= -0x1p63 ? INT64_MIN : (int64_t)real;
}

static void narrow(struct bounds *bounds, const struct term *term, sqlite3_value *value)
{
	int kind = sqlite3_value_type(value);
	int64_t *least = term->column == COLUMN_START ? &bounds->earliest : &bounds->shortest;

	bounds->timed |= term->column == COLUMN_DURATION && term->op != SQLITE_INDEX_CONSTRAINT_IS;
	if (term->op == SQLITE_INDEX_CONSTRAINT_ISNOTNULL ||
	    (kind != SQLITE_INTEGER && kind != SQLITE_FLOAT))
		return;
	if (!is_upper_bound(term->op))
		*least = FR_MAX(*least, bound_near(value, false));
	if (!is_lower_bound(term->op) && term->column == COLUMN_START)
		bounds->latest = FR_MIN(bounds->latest, bound_near(value, true));
}

/* SQL would put any such text after every number, and quietly give no rows or all. */
char *plan_mistake(const struct plan *plan, sqlite3_value **values)
{
	for (size_t i = 0; i < plan->term_count; i++) {
		const struct term *term = &plan->terms[i];
		const char *text;
		uint64_t ns;

		if (term->column > COLUMN_DURATION ||
		    term->op == SQLITE_INDEX_CONSTRAINT_ISNOTNULL ||
		    sqlite3_value_type(values[i]) != SQLITE_TEXT)
			continue;
		text = (const char *)sqlite3_value_text(values[i]);
		if (!text[strspn(text + (*text == '-'), "0123456789.eE+ ") + (*text == '-')])
			continue;
		if (term->column == COLUMN_START)
			return sqlite3_mprintf(
				"start_ns is a number of nanoseconds, and %Q is text: use "
				"--since and --until, or strftime('%%s', UTC_TIME) * 1e9",
				text);
		if (fr_parse_duration(text, &ns))
			return sqlite3_mprintf("duration_ns is a number, and %Q is text", text);
		return sqlite3_mprintf("duration_ns is a number, and %Q is text: write %llu", text,
				       (unsigned long long)ns);
	}
	return NULL;
}

const struct event_table *plan_bounds(const struct catalog *catalog,
				      const struct event_table *table, const struct plan *plan,
				      sqlite3_value **values, struct bounds *bounds)
{
	const struct event_table *only = table;

	*bounds = BOUNDS_NONE;
	for (size_t i = 0; i < plan->term_count; i++) {
		const struct term *term = &plan->terms[i];
		bool ordered = is_lower_bound(term->op) || is_upper_bound(term->op);
		int kind = sqlite3_value_type(values[i]);

		if (kind == SQLITE_NULL && (ordered || term->op == SQLITE_INDEX_CONSTRAINT_EQ))
			return NULL;
		if (term->column <= COLUMN_DURATION) {
			narrow(bounds, term, values[i]);
		} else if (is_type(table, term->column) && !ordered && kind == SQLITE_TEXT) {
			const char *name = (const char *)sqlite3_value_text(values[i]);

			only = catalog_table(catalog, name, (size_t)sqlite3_value_bytes(values[i]));
		}
	}
	return only;
}
