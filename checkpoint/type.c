/* checkpoint/type.c - see type.h. */
#include "checkpoint/type.h"

#include "storage/text.h"

#include <string.h>

#define DIGITS "0123456789"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

/* The JDK refuses a whole file in which one part of one event's name is among these. */
static const char java_keywords[] =
	"_ abstract assert boolean break byte case catch char class const continue default do "
	"double else enum extends false final finally float for goto if implements import "
	"instanceof int interface long native new null package private protected public return "
	"short static strictfp super switch synchronized this throw throws transient true try "
	"void volatile while ";

/* JFR's own fields, and the names under which recctl gives them. */
static const char *const taken_fields[] = {
	"startTime",   "duration",  "eventThread",  "stackTrace",  "start_ns",
	"duration_ns", "event_pid", "event_thread", "event_stack", "event_tid",
};

bool fr_same_name(const char *a, const char *b)
{
	while (*a && fr_fold(*a) == fr_fold(*b)) {
		a++;
		b++;
	}
	return *a == *b;
}

static size_t word_length(const char *text)
{
	return strspn(text, DIGITS) ? 0 : strspn(text, WORD_CHARACTERS);
}

static bool is_java_keyword(const char *word, size_t length)
{
	for (const char *at = java_keywords; *at; at = strchr(at, ' ') + 1)
		if (!strncmp(at, word, length) && at[length] == ' ')
			return true;
	return false;
}

const char *fr_event_name_fault(const char *name)
{
	if (strnlen(name, FR_EVENT_NAME_MAX + 1) > FR_EVENT_NAME_MAX)
		return "is longer than 128 bytes";
	if (!strchr(name, '.'))
		return "needs a dot, as in app.Request";
	for (const char *part = name;; part++) {
		size_t length = word_length(part);

		if (!length || (part[length] && part[length] != '.'))
			return "may hold only letters, digits and _ between its dots, and no part "
			       "may be empty or start with a digit";
		if (is_java_keyword(part, length))
			return "has a Java keyword as a part, which the JDK cannot read; start "
			       "that part with a capital";
		part += length;
		if (!*part)
			return NULL;
	}
}

const char *fr_field_name_fault(const char *name)
{
	size_t length = word_length(name);

	if (!length || name[length])
		return "may hold only letters, digits and _, and may not start with a digit";
	if (length > FR_FIELD_NAME_MAX)
		return "is longer than 64 bytes";
	for (size_t i = 0; i < FR_COUNT(taken_fields); i++)
		if (fr_same_name(name, taken_fields[i]))
			return "is one that every event has already";
	return NULL;
}

bool fr_type_is_sound(const struct fr_type *type, size_t room)
{
	const char *name = type->names, *end;

	if (room < sizeof(*type) || type->size < sizeof(*type) || type->size > room ||
	    type->size > FR_TYPE_SIZE_MAX || type->size % 8 || type->field_count > FR_FIELDS_MAX)
		return false;
	end = (const char *)type + type->size;
	for (int i = -1; i < type->field_count; i++) {
		if (!memchr(name, '\0', (size_t)(end - name)) ||
		    (i < 0 ? fr_event_name_fault(name) : fr_field_name_fault(name)) ||
		    (i >= 0 && type->kinds[i] >= FR_KINDS))
			return false;
		name += strlen(name) + 1;
	}
	return true;
}
