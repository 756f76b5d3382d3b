/* recctl/printing/text.c - an event as a line for people, with its stack below. See
 * printer.h. */
#include "recctl/output/human.h"
#include "recctl/printing/printer.h"
#include "recctl/profile/naming.h"

/* A line has no room for all that a constant leads to. */
#define DEPTH_MAX 8

static void put_plain(struct fr_bytes *out, struct fr_jfr_string string)
{
	if (string.bytes)
		put_escaped(out, string.bytes, string.length, ESCAPE_PLAIN);
	else
		put_char(out, '?');
}

static void put_name(struct fr_bytes *out, const char *name)
{
	put_escaped(out, name, strlen(name), ESCAPE_PLAIN);
}

static void put_class(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value class)
{
	struct fr_jfr_string name = fr_jfr_get_string(printer->chunk, class, "name");
	struct fr_bytes *spelled = &printer->scratch;

	if (name.length && !(printer->style.bits & STYLE_MANGLED)) {
		fr_bytes_clear(spelled);
		put_java_type(spelled, name.bytes, name.length, printer->style.bits & STYLE_SHORT);
		name = (struct fr_jfr_string){ (const char *)spelled->data, spelled->size };
	}
	put_plain(out, name);
}

static void put_thread(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value value)
{
	struct thread thread;

	if (value.kind == FR_JFR_KIND_NULL) {
		put_char(out, '-');
		return;
	}
	thread = thread_of(printer->chunk, value);
	put_plain(out, thread.name);
	put_char(out, '[');
	put_signed(out, thread.tid);
	put_char(out, ']');
}

static void put_frame(struct fr_bytes *out, const struct stack_frame *frame, unsigned bits)
{
	const char *slash = strrchr(frame->file, '/');

	put(out, "    at ");
	put_name(out, frame->label);
	if (frame->module && frame->kind == FRAME_INLINED) {
		put(out, " (inlined)");
	} else if (frame->module) {
		put(out, " (");
		put_name(out, frame->module->name);
		if (frame->address) {
			put_char(out, '+');
			put_hex(out, frame->address);
		}
		put_char(out, ')');
	}
	if (frame->line && !(bits & STYLE_LINE)) {
		put_char(out, ' ');
		put_name(out, slash ? slash + 1 : frame->file);
		put(out, *frame->file ? ":" : "line ");
		put_signed(out, frame->line);
	}
	put_char(out, '\n');
}

static void put_stack(struct printer *printer, struct fr_bytes *out, const struct stack *stack)
{
	bool explained = false;
	size_t done = 0;

	if (!stack)
		return;
	for (; done < stack->depth && out->size <= printer->size_limit; done++) {
		put_frame(out, stack->frames[done], printer->style.bits);
		explained |= marks_truncation(stack->frames[done]);
	}
	if (done < stack->depth || (stack->truncated && !explained))
		put(out, "    ...\n");
}

static void put_integer(const struct printer *printer, struct fr_bytes *out,
			const struct fr_jfr_value *value)
{
	enum fr_jfr_unit unit = value->field->unit;
	bool negative = value->integer < 0 && !value->field->is_unsigned;
	bool clock = unit == FR_JFR_UNIT_TIME || unit == FR_JFR_UNIT_SPAN;
	uint64_t bits = (uint64_t)value->integer;

	if (clock && value->integer == INT64_MIN) {
		put(out, "none");
	} else if (clock && value->integer == INT64_MAX) {
		put(out, "forever");
	} else if (unit == FR_JFR_UNIT_TIME) {
		put_char(out, '"');
		put_time(out, fr_jfr_value_ns(printer->chunk, value));
		put_char(out, '"');
	} else if (unit == FR_JFR_UNIT_SPAN && (negative || value->integer >= 0)) {
		put_duration(out, fr_jfr_value_ns(printer->chunk, value));
	} else if (unit == FR_JFR_UNIT_ADDRESS) {
		put_hex(out, bits);
	} else {
		put(out, negative ? "-" : "");
		(unit == FR_JFR_UNIT_BYTES ? put_size : put_unsigned)(out, negative ? -bits : bits);
		put(out, unit == FR_JFR_UNIT_HERTZ ? "Hz" : "");
	}
}

/* Gives the types whose every field would drown the line by their names alone. */
static bool put_by_name(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value value)
{
	struct fr_jfr_chunk *chunk = printer->chunk;
	const char *type = value.type->name;

	if (!strcmp(type, "java.lang.Thread")) {
		put_thread(printer, out, value);
	} else if (!strcmp(type, "java.lang.Class")) {
		put_class(printer, out, value);
	} else if (!strcmp(type, "jdk.types.Method")) {
		put_class(printer, out, fr_jfr_get(chunk, value, "type"));
		put_char(out, '.');
		put_plain(out, fr_jfr_get_string(chunk, value, "name"));
	} else {
		return false;
	}
	return true;
}

static void put_value(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value *value,
		      unsigned depth);

static void put_items(struct printer *printer, struct fr_bytes *out, struct fr_jfr_items items,
		      unsigned depth)
{
	struct fr_jfr_value item;

	put_char(out, items.array ? '[' : '{');
	while (fr_jfr_next(printer->chunk, &items, &item)) {
		if (!items.array) {
			put_name(out, item.field->name);
			put_char(out, '=');
		}
		put_value(printer, out, &item, depth + 1);
		if (out->size > printer->size_limit)
			break;
		put(out, items.left ? " " : "");
	}
	put_char(out, items.array ? ']' : '}');
}

static void put_value(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value *value,
		      unsigned depth)
{
	if (!printer_admit(printer, out, value, depth < DEPTH_MAX ? depth : PRINTER_DEPTH_MAX)) {
		put(out, "...");
		return;
	}
	switch (value->kind) {
	case FR_JFR_KIND_NULL:
		put(out, "null");
		break;
	case FR_JFR_KIND_BOOLEAN:
		put(out, value->integer ? "true" : "false");
		break;
	case FR_JFR_KIND_CHAR:
		put_java_char(out, (uint16_t)value->integer, ESCAPE_QUOTED);
		break;
	case FR_JFR_KIND_FLOAT:
	case FR_JFR_KIND_DOUBLE:
		if (value->field->unit == FR_JFR_UNIT_FRACTION)
			put_format(out, "%.2f%%", value->real * 100);
		else
			put_real(out, value->real, value->kind == FR_JFR_KIND_FLOAT);
		break;
	case FR_JFR_KIND_STRING:
		put_escaped(out, value->string.bytes, value->string.length, ESCAPE_QUOTED);
		break;
	case FR_JFR_KIND_STRUCT:
	case FR_JFR_KIND_ARRAY:
		if (value->kind == FR_JFR_KIND_ARRAY || !put_by_name(printer, out, *value))
			put_items(printer, out, value->items, depth);
		break;
	default:
		put_integer(printer, out, value);
	}
}

static void put_lead(struct fr_bytes *out, const struct fr_jfr_type *type, size_t field)
{
	put_char(out, ' ');
	put_name(out, field ? type->fields[field].name : type->name);
	put(out, field ? "=" : "");
}

void put_fields_text(struct printer *printer, struct fr_bytes *out)
{
	for (size_t i = 0; i < printer->field_count; i++) {
		printer_put_label(printer, out, printer->fields[i].field, put_lead);
		put_value(printer, out, &printer->fields[i], 0);
	}
}

void put_event_text(struct printer *printer, struct fr_bytes *out, const struct fr_jfr_event *event)
{
	if (!printer_take(printer, out, event))
		return;
	put_time(out, event->start_ns);
	put_char(out, ' ');
	printer_put_thread(printer, out, put_thread);
	printer_put_label(printer, out, event->type->fields, put_lead);
	if (event->type->timed) {
		put_char(out, ' ');
		put_duration(out, event->duration_ns);
	}
	put_fields_text(printer, out);
	put_char(out, '\n');
	printer_put_stack(printer, out, put_stack);
}
