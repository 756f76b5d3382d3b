/* recctl/printing/json.c - an event as one line of JSON. See printer.h.
 *
 * Every object has the same keys. The event's own fields are an object within it, so that no
 * writer's choice of names can collide with them.
 */
#include "recctl/printing/printer.h"

static void put_string(struct fr_bytes *out, struct fr_jfr_string string)
{
	if (string.bytes)
		put_escaped(out, string.bytes, string.length, ESCAPE_JSON);
	else
		put(out, "null");
}

static void put_name(struct fr_bytes *out, const char *name)
{
	put_escaped(out, name, strlen(name), ESCAPE_JSON);
}

static void put_if_known(struct fr_bytes *out, bool known, int64_t number)
{
	if (known)
		put_signed(out, number);
	else
		put(out, "null");
}

static void put_pid_and_thread(struct printer *printer, struct fr_bytes *out,
			       struct fr_jfr_value value)
{
	struct thread thread = thread_of(printer->chunk, value);
	int64_t pid = thread.pid ? thread.pid : printer->pid;

	put(out, ",\"event_pid\":");
	put_if_known(out, pid != 0, pid);
	put(out, ",\"event_tid\":");
	put_if_known(out, thread.tid != 0, thread.tid);
	put(out, ",\"event_thread\":");
	put_string(out, thread.name);
}

static void put_name_if_known(struct fr_bytes *out, const char *name)
{
	if (*name)
		put_name(out, name);
	else
		put(out, "null");
}

static void put_frame(struct fr_bytes *out, const struct stack_frame *frame, unsigned bits)
{
	put(out, "{\"function\":");
	put_name(out, bits & ~(unsigned)(STYLE_THREAD | STYLE_RECORDED) ? frame->label
									: frame->function);
	put(out, ",\"module\":");
	put_name_if_known(out, frame->module ? frame->module->name : "");
	put(out, ",\"offset\":");
	put_signed(out, (int32_t)frame->address);
	put(out, ",\"file\":");
	put_name_if_known(out, frame->file);
	put(out, ",\"line\":");
	put_if_known(out, frame->line != 0, frame->line);
	put(out, frame->kind == FRAME_INLINED ? ",\"inlined\":true}" : ",\"inlined\":false}");
}

static void put_stack(struct printer *printer, struct fr_bytes *out, const struct stack *stack)
{
	size_t done = 0;

	if (!stack) {
		put(out, "null");
		return;
	}
	put(out, "{\"frames\":[");
	for (; done < stack->depth && out->size <= printer->size_limit; done++) {
		put(out, done ? "," : "");
		put_frame(out, stack->frames[done], printer->style.bits);
	}
	if (done < stack->depth || stack->truncated)
		put(out, "],\"truncated\":true}");
	else
		put(out, "],\"truncated\":false}");
}

static void put_integer(const struct printer *printer, struct fr_bytes *out,
			const struct fr_jfr_value *value)
{
	const struct fr_jfr_field *field = value->field;
	bool clock = field->unit == FR_JFR_UNIT_TIME || field->unit == FR_JFR_UNIT_SPAN;

	if (clock && field->unit_ns != 1)
		put_signed(out, fr_jfr_value_ns(printer->chunk, value));
	else if (field->is_unsigned || field->unit == FR_JFR_UNIT_ADDRESS)
		put_unsigned(out, (uint64_t)value->integer);
	else
		put_signed(out, value->integer);
}

static void put_value(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value *value,
		      unsigned depth);

static void put_items(struct printer *printer, struct fr_bytes *out, struct fr_jfr_items items,
		      unsigned depth)
{
	const char *comma = "";
	struct fr_jfr_value item;

	put_char(out, items.array ? '[' : '{');
	while (out->size <= printer->size_limit && fr_jfr_next(printer->chunk, &items, &item)) {
		put(out, comma);
		if (!items.array) {
			put_name(out, item.field->name);
			put_char(out, ':');
		}
		put_value(printer, out, &item, depth + 1);
		comma = ",";
	}
	put_char(out, items.array ? ']' : '}');
}

static void put_value(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value *value,
		      unsigned depth)
{
	switch (printer_admit(printer, out, value, depth) ? value->kind : FR_JFR_KIND_NULL) {
	case FR_JFR_KIND_NULL:
		put(out, "null");
		break;
	case FR_JFR_KIND_BOOLEAN:
		put(out, value->integer ? "true" : "false");
		break;
	case FR_JFR_KIND_CHAR:
		put_java_char(out, (uint16_t)value->integer, ESCAPE_JSON);
		break;
	case FR_JFR_KIND_FLOAT:
	case FR_JFR_KIND_DOUBLE:
		put_json_real(out, value->real, value->kind == FR_JFR_KIND_FLOAT);
		break;
	case FR_JFR_KIND_STRING:
		put_string(out, value->string);
		break;
	case FR_JFR_KIND_STRUCT:
	case FR_JFR_KIND_ARRAY:
		put_items(printer, out, value->items, depth);
		break;
	default:
		put_integer(printer, out, value);
	}
}

void put_value_json(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value value)
{
	put_value(printer, out, &value, 0);
}

static void put_lead(struct fr_bytes *out, const struct fr_jfr_type *type, size_t field)
{
	put(out, field ? "" : "{\"type\":");
	put_name(out, field ? type->fields[field].name : type->name);
	put(out, field ? ":" : ",\"start_ns\":");
}

void put_fields_json(struct printer *printer, struct fr_bytes *out)
{
	put_char(out, '{');
	for (size_t i = 0; i < printer->field_count; i++) {
		if (i)
			put_char(out, ',');
		printer_put_label(printer, out, printer->fields[i].field, put_lead);
		put_value_json(printer, out, printer->fields[i]);
	}
	put_char(out, '}');
}

void put_event_json(struct printer *printer, struct fr_bytes *out, const struct fr_jfr_event *event)
{
	if (!printer_take(printer, out, event))
		return;
	printer_put_label(printer, out, event->type->fields, put_lead);
	put_signed(out, event->start_ns);
	put(out, ",\"duration_ns\":");
	put_if_known(out, event->type->timed, event->duration_ns);
	printer_put_thread(printer, out, put_pid_and_thread);
	put(out, ",\"fields\":");
	put_fields_json(printer, out);
	put(out, ",\"event_stack\":");
	printer_put_stack(printer, out, put_stack);
	put(out, "}\n");
}
