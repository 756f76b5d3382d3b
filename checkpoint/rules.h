/* checkpoint/rules.h - the settings that apply to event types by name pattern.
 *
 * Threads: a list belongs to one thread at a time.
 * Signals: not safe.
 */
#ifndef FR_RULES_H
#define FR_RULES_H

#include "checkpoint/type.h"

#define FR_RULES_MAX 128
#define FR_RATE_MAX 10000000

enum fr_rule_kind {
	FR_RULE_ENABLED,
	FR_RULE_THRESHOLD,
	FR_RULE_RATE,
	FR_RULE_STACK,
	FR_RULE_DUMP_OVER,
};

/* As a rate or a dump-over: no limit. */
#define FR_RULE_OFF UINT64_MAX

struct fr_rule {
	char pattern[FR_EVENT_NAME_MAX + 1];
	enum fr_rule_kind kind;
	uint64_t value;
};

/* A later rule wins. */
struct fr_rules {
	struct fr_rule items[FR_RULES_MAX];
	size_t count;
};

/* Replaces a rule of the same kind and pattern. Returns 0, or a negative errno and says why. */
int fr_rules_add(struct fr_rules *rules, const char *pattern, enum fr_rule_kind kind,
		 uint64_t value);

uint64_t fr_rules_value(const struct fr_rules *rules, const char *name, enum fr_rule_kind kind,
			uint64_t otherwise);

/* `*` stands for any text, and letter case does not matter. */
bool fr_pattern_matches(const char *pattern, const char *name);

#endif
