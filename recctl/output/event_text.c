/* recctl/output/event_text.c - an event as a line for people, with its stack below. See
 * printer.h. */
#include "recctl/output/human.h"
#include "recctl/output/printer.h"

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

/* JFR spells java.util.Map with slashes. */
static void put_class(struct fr_bytes *out, struct fr_jfr_string name)
{
	size_t start = out->size;

	put_plain(out, name);
	for (size_t i = start; i < out->size; i++)
		if (out->data[i] == '/')
			out->data[i] = '.';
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

static void put_frame(struct fr_bytes *out, const struct frame *frame)
{
	put(out, "    at ");
	if (frame->native) {
		put_plain(out, frame->function);
		put(out, " (");
		put_plain(out, frame->module);
		put_char(out, '+');
		put_hex(out, (uint32_t)frame->offset);
		put_char(out, ')');
	} else {
		put_class(out, frame->module);
		put_char(out, '.');
		put_plain(out, frame->function);
	}
	if (frame->line) {
		put(out, " line ");
		put_signed(out, frame->line);
	}
	put_char(out, '\n');
}

static void put_stack(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value stack)
{
	struct fr_jfr_items frames;
	struct frame frame;

	if (stack.kind == FR_JFR_KIND_NULL)
		return;
	frames = frames_of(printer->chunk, stack);
	while (out->size <= printer->size_limit && next_frame(printer->chunk, &frames, &frame))
		put_frame(out, &frame);
	if (frames.left || fr_jfr_get_integer(printer->chunk, stack, "truncated"))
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
		put_class(out, fr_jfr_get_string(chunk, value, "name"));
	} else if (!strcmp(type, "jdk.types.Method")) {
		put_class(out, fr_jfr_get_string(chunk, fr_jfr_get(chunk, value, "type"), "name"));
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
	if (!printer_admit(printer, out, value, depth)) {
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

void put_event_text(struct printer *printer, struct fr_bytes *out, const struct fr_jfr_event *event)
{
	if (!printer_take(printer, out, event))
		return;
	put_time(out, event->start_ns);
	put_char(out, ' ');
	printer_put_shared(printer, out, printer->thread, put_thread);
	put_char(out, ' ');
	put_name(out, event->type->name);
	if (event->type->timed) {
		put_char(out, ' ');
		put_duration(out, event->duration_ns);
	}
	for (size_t i = 0; i < printer->field_count; i++) {
		put_char(out, ' ');
		put_name(out, printer->fields[i].field->name);
		put_char(out, '=');
		put_value(printer, out, &printer->fields[i], 0);
	}
	put_char(out, '\n');
	printer_put_shared(printer, out, printer->stack, put_stack);
}
