/* checkpoint/rules.c - see rules.h. */
#include "checkpoint/rules.h"

#include "storage/error.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#define PATTERN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.*"

bool fr_pattern_matches(const char *pattern, const char *name)
{
	return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

int fr_rules_add(struct fr_rules *rules, const char *pattern, enum fr_rule_kind kind,
		 uint64_t value)
{
	size_t length = strlen(pattern), kept = 0;
	struct fr_rule *rule;

	if (!length || length > FR_EVENT_NAME_MAX || pattern[strspn(pattern, PATTERN_CHARACTERS)])
		return fr_fail(-EINVAL, "'%s' is not an event name or a pattern such as app.*",
			       pattern);
	for (rule = rules->items; rule < rules->items + rules->count; rule++)
		if (rule->kind != kind || !fr_same_name(rule->pattern, pattern))
			rules->items[kept++] = *rule;
	if (kept == FR_RULES_MAX)
		return fr_fail(-E2BIG, "there are more than %d settings for events; use patterns",
			       FR_RULES_MAX);
	rule = &rules->items[kept];
	*rule = (struct fr_rule){ .kind = kind, .value = value };
	memcpy(rule->pattern, pattern, length);
	rules->count = kept + 1;
	return 0;
}

uint64_t fr_rules_value(const struct fr_rules *rules, const char *name, enum fr_rule_kind kind,
			uint64_t otherwise)
{
	for (size_t i = rules->count; i-- > 0;)
		if (rules->items[i].kind == kind &&
		    fr_pattern_matches(rules->items[i].pattern, name))
			return rules->items[i].value;
	return otherwise;
}
