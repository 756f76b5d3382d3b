/* repository/index/outline.c - see outline.h. */
#include "repository/index/outline.h"

#include "repository/jfr/reader.h"

#include <errno.h>
#include <stdlib.h>

/* Metadata can name one long string many times over. Types beyond this many bytes are left out. */
#define OUTLINE_MAX (16 << 20)

static enum fr_form integer_form(const struct fr_jfr_field *field)
{
	switch (field->unit) {
	case FR_JFR_UNIT_TIME:
		return FR_FORM_TIME;
	case FR_JFR_UNIT_SPAN:
		return FR_FORM_SPAN;
	case FR_JFR_UNIT_BYTES:
		return FR_FORM_BYTES;
	case FR_JFR_UNIT_ADDRESS:
		return FR_FORM_ADDRESS;
	default:
		return field->is_unsigned ? FR_FORM_UNSIGNED : FR_FORM_INTEGER;
	}
}

enum fr_form fr_form_of(const struct fr_jfr_type *type, size_t index)
{
	const struct fr_jfr_field *field = &type->fields[index], *inner = field;

	if (index <= type->timed)
		return index ? FR_FORM_DURATION : FR_FORM_START;
	if (field->pooled && !field->array && !strcmp(field->type->name, "java.lang.Thread"))
		return FR_FORM_THREAD;
	if (field->pooled && !field->array && !strcmp(field->type->name, "jdk.types.StackTrace"))
		return FR_FORM_STACK;
	for (int i = 0; i < FR_JFR_DEPTH_MAX && !inner->array && inner->type->simple; i++)
		inner = inner->type->fields;
	if (inner->array || inner->type->kind == FR_JFR_KIND_CHAR)
		return FR_FORM_TEXT;
	if (fr_jfr_is_integer(inner->type->kind))
		return integer_form(field);
	if (inner->type->kind == FR_JFR_KIND_FLOAT || inner->type->kind == FR_JFR_KIND_DOUBLE)
		return field->unit == FR_JFR_UNIT_FRACTION ? FR_FORM_FRACTION : FR_FORM_REAL;
	return FR_FORM_TEXT;
}

static size_t size_of(const struct fr_jfr_type *type, size_t room)
{
	size_t size = strlen(type->name) + 2;

	for (size_t i = 0; i < type->field_count && size <= room; i++)
		size += strlen(type->fields[i].name) + 2;
	return size;
}

int fr_outline_of(const struct fr_jfr_schema *schema, struct fr_outline *outline)
{
	const struct fr_jfr_type *type, *end = schema->types + schema->type_count;
	size_t size = 0;
	char *at;

	for (type = schema->types; type < end; type++) {
		size_t more = type->is_event ? size_of(type, OUTLINE_MAX - size) : 0;

		if (more > OUTLINE_MAX - size)
			break;
		size += more;
	}
	end = type;
	at = malloc(size + 1);
	if (!at)
		return -ENOMEM;
	*outline = (struct fr_outline){ at, size };
	for (type = schema->types; type < end; type++) {
		if (!type->is_event)
			continue;
		at = stpcpy(at, type->name) + 1;
		for (size_t i = 0; i < type->field_count; i++) {
			*at++ = (char)fr_form_of(type, i);
			at = stpcpy(at, type->fields[i].name) + 1;
		}
		*at++ = '\0';
	}
	return 0;
}
