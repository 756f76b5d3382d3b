/* recorder/changes.c - see changes.h. A change is settings in which most numbers are UNSET. */
#include "recorder/changes.h"

#include "storage/error.h"
#include "storage/memory.h"

#include <errno.h>
#include <string.h>

#define UNSET (UINT64_MAX - 1)

/* Only too many rules make it fail. So once a change fits all that is in force, it fits any part.
 */
static int merge(struct fr_settings *into, const struct fr_settings *change)
{
	int err = 0;

	for (int key = FR_TEXT_KEYS; key < FR_KEYS; key++)
		if (change->numbers[key] != UNSET)
			into->numbers[key] = change->numbers[key];
	for (const struct fr_rule *rule = change->rules.items;
	     !err && rule < change->rules.items + change->rules.count; rule++)
		err = fr_rules_add(&into->rules, rule->pattern, rule->kind, rule->value);
	return err;
}

/* Pages, since a fork's child may have to drop its parent's loans. */
static struct fr_settings *copy_of(const struct fr_settings *settings)
{
	struct fr_settings *copy = fr_pages_alloc(sizeof(*copy));

	if (copy)
		*copy = *settings;
	return copy;
}

static void release(struct fr_settings *settings)
{
	fr_pages_free(settings, sizeof(*settings));
}

static int read_change(const char *text, struct fr_settings *change)
{
	for (int key = FR_TEXT_KEYS; key < FR_KEYS; key++)
		change->numbers[key] = UNSET;
	return fr_settings_parse(change, text, true);
}

static bool replaces(struct fr_term later, struct fr_term earlier)
{
	return later.borrower && later.borrower == earlier.borrower;
}

static bool has_room(const struct fr_loans *loans, struct fr_term term)
{
	size_t staying = 0;

	for (size_t i = 0; i < loans->count; i++)
		staying += !replaces(term, loans->items[i].term);
	return staying < FR_LOANS_MAX;
}

static void drop(struct fr_loans *loans, size_t index)
{
	release(loans->items[index].change);
	loans->count--;
	memmove(loans->items + index, loans->items + index + 1,
		(loans->count - index) * sizeof(*loans->items));
}

static void recompute(struct fr_settings *in_force, struct fr_loans *loans)
{
	*in_force = *loans->lasting;
	for (size_t i = 0; i < loans->count; i++)
		merge(in_force, loans->items[i].change);
	if (!loans->count)
		fr_loans_forget(loans);
}

/* Takes `change` over, unless it fails. */
static int lend(struct fr_settings *in_force, struct fr_loans *loans, struct fr_settings *change,
		struct fr_term term)
{
	if (!has_room(loans, term))
		return fr_fail(-EBUSY, "%d temporary changes are in force already", FR_LOANS_MAX);
	if (!loans->lasting && !(loans->lasting = copy_of(in_force)))
		return fr_fail_errno(-ENOMEM, "cannot keep the settings");
	for (size_t i = loans->count; i-- > 0;)
		if (replaces(term, loans->items[i].term))
			drop(loans, i);
	loans->items[loans->count++] = (struct fr_loan){ term, change };
	recompute(in_force, loans);
	return 0;
}

int fr_change_apply(struct fr_settings *in_force, struct fr_loans *loans, const char *text,
		    struct fr_term term)
{
	struct fr_settings *change = fr_pages_alloc(sizeof(*change)), *result = copy_of(in_force);
	int err = -ENOMEM;

	if (!change || !result)
		fr_fail_errno(err, "cannot read the settings");
	else if (!(err = read_change(text, change)))
		err = merge(result, change);
	if (!err && term.until == FR_FOR_GOOD) {
		*in_force = *result;
		if (loans->lasting)
			merge(loans->lasting, change);
		for (size_t i = 0; i < loans->count; i++)
			merge(loans->items[i].change, change);
	} else if (!err && !(err = lend(in_force, loans, change, term))) {
		change = NULL;
	}
	release(change);
	release(result);
	return err;
}

bool fr_loans_end_borrowed(struct fr_settings *in_force, struct fr_loans *loans)
{
	size_t before = loans->count;

	for (size_t i = loans->count; i-- > 0;)
		if (loans->items[i].term.borrower)
			drop(loans, i);
	if (loans->count == before)
		return false;
	recompute(in_force, loans);
	return true;
}

bool fr_loans_expire(struct fr_settings *in_force, struct fr_loans *loans, int64_t now)
{
	if (fr_loans_next_end(loans) > now)
		return false;
	for (size_t i = loans->count; i-- > 0;)
		if (loans->items[i].term.until <= now)
			drop(loans, i);
	recompute(in_force, loans);
	return true;
}

int64_t fr_loans_next_end(const struct fr_loans *loans)
{
	int64_t next = FR_FOR_GOOD;

	for (size_t i = 0; i < loans->count; i++)
		next = FR_MIN(next, loans->items[i].term.until);
	return next;
}

void fr_loans_forget(struct fr_loans *loans)
{
	while (loans->count)
		drop(loans, loans->count - 1);
	release(loans->lasting);
	loans->lasting = NULL;
}
