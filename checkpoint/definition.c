/* checkpoint/definition.c - see definition.h. */
#include "checkpoint/definition.h"

#include "storage/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define SPACES " \t\r\n"
#define KIND_LIST "bool, i32, i64, u32, u64, f64, size, nanos, addr, str, strn and label"

static const char *const kind_names[FR_KINDS] = {
	[FR_BOOL] = "bool", [FR_I32] = "i32", [FR_I64] = "i64",	  [FR_U32] = "u32",
	[FR_U64] = "u64",   [FR_F64] = "f64", [FR_SIZE] = "size", [FR_NANOS] = "nanos",
	[FR_ADDR] = "addr", [FR_STR] = "str", [FR_STRN] = "strn", [FR_LABEL] = "label",
};

/* Readers of JFR give types in these their own meaning. */
static const char *const kept_namespaces[] = { "flightrec", "jdk", "java", "profiler" };

/* Copies the next word, cut to a length that is still seen to be too long, and steps over it. */
static const char *next_word(const char *at, char word[FR_FIELD_NAME_MAX + 2])
{
	size_t length = strcspn(at, SPACES ",");

	snprintf(word, FR_FIELD_NAME_MAX + 2, "%.*s", (int)FR_MIN(length, FR_FIELD_NAME_MAX + 1),
		 at);
	return at + length + strspn(at + length, SPACES);
}

static int check_name(const char *name, bool own)
{
	const char *fault = fr_event_name_fault(name);
	char space[FR_EVENT_NAME_MAX + 1];

	if (fault)
		return fr_fail(-EINVAL, "the event name '%.200s' %s", name, fault);
	snprintf(space, sizeof(space), "%.*s", (int)strcspn(name, "."), name);
	for (size_t i = 0; i < FR_COUNT(kept_namespaces) && !own; i++)
		if (fr_same_name(space, kept_namespaces[i]))
			return fr_fail(-EINVAL,
				       "the event name '%s' starts with '%s.', which is reserved",
				       name, space);
	return 0;
}

/* `end` is where the type's names end so far. */
static int add_field(struct fr_type *type, char **end, const char *kind, const char *name)
{
	const char *event = type->names, *fault = fr_field_name_fault(name);
	uint8_t number = 0;

	while (number < FR_KINDS && !fr_same_name(kind, kind_names[number]))
		number++;
	if (number == FR_KINDS)
		return fr_fail(-EINVAL, "%s: '%s' is not a kind of field; the kinds are " KIND_LIST,
			       event, kind);
	if (fault)
		return fr_fail(-EINVAL, "%s: the field name '%s' %s", event, name, fault);
	if (type->field_count == FR_FIELDS_MAX)
		return fr_fail(-EINVAL, "%s has more than %d fields", event, FR_FIELDS_MAX);
	for (const char *other = event + strlen(event) + 1; other < *end;
	     other += strlen(other) + 1)
		if (fr_same_name(other, name))
			return fr_fail(-EINVAL, "%s has two fields named '%s', letter case aside",
				       event, name);
	type->kinds[type->field_count++] = number;
	*end = stpcpy(*end, name) + 1;
	return 0;
}

int fr_definition_parse(const char *name, unsigned flags, const char *fields, bool own,
			struct fr_type *type)
{
	char kind[FR_FIELD_NAME_MAX + 2], field[FR_FIELD_NAME_MAX + 2], *end;
	const char *at = fields ? fields : "";
	int err = check_name(name ? name : "", own);

	if (err || !name)
		return err;
	if (flags & ~(unsigned)(FREC_TIMED | FREC_STACK))
		return fr_fail(-EINVAL, "%s has unknown flags %#x", name, flags);
	type->flags = (uint8_t)flags;
	end = stpcpy(type->names, name) + 1;
	while (*(at += strspn(at, SPACES ","))) {
		at = next_word(next_word(at, kind), field);
		if (!*field || (*at && *at != ','))
			return fr_fail(
				-EINVAL,
				"%s: after '%s' the fields are not a list like 'u64 id, str path'",
				name, kind);
		err = add_field(type, &end, kind, field);
		if (err)
			return err;
	}
	type->size = (uint16_t)(8 * fr_words_for((uint32_t)(end - (char *)type)));
	return 0;
}
