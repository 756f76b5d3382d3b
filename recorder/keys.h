/* recorder/keys.h - the table behind settings.h: what each key takes, and how that is spelled.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef FR_KEYS_H
#define FR_KEYS_H

#include "recorder/settings.h"
#include "storage/units.h"

enum fr_value_kind {
	FR_VALUE_TEXT,
	FR_VALUE_SIZE,
	FR_VALUE_DURATION,
	FR_VALUE_DURATION_OR_OFF,  /* off is for ever */
	FR_VALUE_DURATION_OR_ZERO, /* off is 0 */
	FR_VALUE_SWITCH,
	FR_VALUE_CHILDREN,
	FR_VALUE_FAULTS,
	FR_VALUE_SIGNAL,
	FR_VALUE_PERCENT,
	FR_VALUE_RATE,
	FR_VALUE_PATTERN,
	FR_VALUE_FILE,
};

struct fr_key_row {
	const char *name; /* starts with a dot if it follows an event pattern */
	enum fr_value_kind kind;
	bool fixed;	     /* once recording */
	const char *initial; /* for a text or an event's key, only a description */
	const char *least;
	const char *most;
	const char *meaning;
	enum fr_rule_kind rule; /* from FR_KEYS on */
	const char *on;		/* if it is a source: what "on" means, while "off" is 0 */
};

/* The first FR_KEYS rows are those of enum fr_key. One without a name ends the table. */
extern const struct fr_key_row fr_key_rows[];

/* For the kinds that are numbers. Returns 0, or -EINVAL and says why. */
int fr_value_parse(const struct fr_key_row *row, const char *text, uint64_t *value);
const char *fr_value_spell(const struct fr_key_row *row, uint64_t value, char room[FR_UNITS_MAX]);

#endif
