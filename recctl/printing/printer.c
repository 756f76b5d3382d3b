/* recctl/printing/printer.c - see printer.h. What the text and the JSON forms share. */
#include "recctl/printing/printer.h"

#include <stdlib.h>

#define TEXTS_MAX (16 * FR_MIB)

void printer_open(struct printer *printer, const struct style *style)
{
	*printer = (struct printer){
		.style = *style,
		.selects = style_filters(style) || (style->bits & STYLE_THREAD),
		.fields = must(calloc(FR_JFR_FIELDS_MAX, sizeof(*printer->fields))),
	};
	printer->style.addresses = true;
	printer->stacks = stacks_open(&printer->style);
}

static void forget_chunk(struct printer *printer)
{
	for (size_t i = 0; i < printer->layout_count; i++)
		free(printer->layouts[i].labels);
	free(printer->layouts);
	fr_bytes_clear(&printer->names);
	fr_map_free(&printer->known);
	fr_bytes_clear(&printer->texts);
}

void printer_enter(struct printer *printer, struct fr_jfr_chunk *chunk)
{
	forget_chunk(printer);
	stacks_trim(printer->stacks);
	stacks_enter(printer->stacks, chunk);
	printer->chunk = chunk;
	printer->pid = recording_of(chunk).pid;
	printer->layout_count = chunk->schema.type_count;
	printer->layouts = must(calloc(printer->layout_count + 1, sizeof(*printer->layouts)));
}

void printer_close(struct printer *printer)
{
	forget_chunk(printer);
	stacks_close(printer->stacks);
	free(printer->fields);
	fr_bytes_free(&printer->scratch);
	fr_bytes_free(&printer->names);
	fr_bytes_free(&printer->texts);
}

static void lay_out(struct layout *layout, const struct fr_jfr_type *type)
{
	layout->labels = must(calloc(type->field_count, sizeof(*layout->labels)));
	for (size_t i = 1; i < type->field_count; i++) {
		if (is_event_thread(&type->fields[i]))
			layout->thread = i;
		else if (is_event_stack(&type->fields[i]))
			layout->stack = i;
	}
}

bool printer_take(struct printer *printer, const struct fr_bytes *out,
		  const struct fr_jfr_event *event)
{
	struct layout *layout = &printer->layouts[event->type->index];
	struct fr_jfr_items items = fr_jfr_event_value(event).items;

	if (!layout->labels)
		lay_out(layout, event->type);
	printer->thread.kind = printer->stack.kind = FR_JFR_KIND_NULL;
	printer->type = event->type;
	printer->field_count = 0;
	printer->size_limit = out->size + PRINTER_EVENT_MAX;
	printer->constants_left = PRINTER_CONSTANTS_MAX;
	for (size_t i = 0; i < event->type->field_count; i++) {
		struct fr_jfr_value *value = &printer->fields[printer->field_count];

		if (!fr_jfr_next(printer->chunk, &items, value))
			return false;
		if (i <= event->type->timed)
			continue;
		if (i == layout->thread)
			printer->thread = *value;
		else if (i == layout->stack)
			printer->stack = *value;
		else
			printer->field_count++;
	}
	if (!printer->selects)
		return true;
	printer->selected =
		stacks_select(printer->stacks, stacks_read(printer->stacks, printer->stack),
			      stacks_thread(printer->stacks, printer->thread));
	return printer->selected;
}

bool printer_admit(struct printer *printer, const struct fr_bytes *out, struct fr_jfr_value *value,
		   unsigned depth)
{
	bool constant = value->kind == FR_JFR_KIND_KEY;

	if (constant || value->kind == FR_JFR_KIND_STRUCT)
		fr_jfr_resolve(printer->chunk, value);
	if (out->size > printer->size_limit)
		return false;
	if (value->kind != FR_JFR_KIND_STRUCT && value->kind != FR_JFR_KIND_ARRAY)
		return true;
	if (depth >= PRINTER_DEPTH_MAX || (constant && !printer->constants_left))
		return false;
	printer->path[depth] = constant ? value->items.in.at : NULL;
	for (unsigned i = 0; constant && i < depth; i++)
		if (printer->path[i] == printer->path[depth])
			return false; /* It is within itself. */
	printer->constants_left -= constant;
	return true;
}

static const uint8_t *constant_of(const struct printer *printer, const struct fr_jfr_value *key)
{
	return key->kind == FR_JFR_KIND_KEY
		       ? fr_jfr_find_constant(printer->chunk, key->type, key->key)
		       : NULL;
}

/* Adds the text that was kept for something, or else returns where to note its place. */
static uint64_t *put_known(struct printer *printer, struct fr_bytes *out, const void *address)
{
	uint64_t *place;

	if (printer->texts.size > TEXTS_MAX) {
		fr_map_free(&printer->known);
		fr_bytes_clear(&printer->texts);
	}
	place = must(fr_map_at(&printer->known, (uintptr_t)address));
	if (!(uint32_t)*place)
		return place;
	put_bytes(out, printer->texts.data + (*place >> 32), (uint32_t)*place);
	return NULL;
}

static void keep(struct printer *printer, const struct fr_bytes *out, size_t start, uint64_t *place)
{
	if (out->size > start && out->size - start <= TEXTS_MAX) {
		*place = (uint64_t)printer->texts.size << 32 | (out->size - start);
		put_bytes(&printer->texts, out->data + start, out->size - start);
	}
}

void printer_put_thread(struct printer *printer, struct fr_bytes *out,
			void (*render)(struct printer *, struct fr_bytes *, struct fr_jfr_value))
{
	const uint8_t *constant = constant_of(printer, &printer->thread);
	struct fr_jfr_value thread = printer->thread;
	size_t start = out->size;
	uint64_t *place;

	if (!constant) {
		render(printer, out, (struct fr_jfr_value){ .kind = FR_JFR_KIND_NULL });
	} else if ((place = put_known(printer, out, constant))) {
		fr_jfr_resolve(printer->chunk, &thread);
		render(printer, out, thread);
		keep(printer, out, start, place);
	}
}

void printer_put_stack(struct printer *printer, struct fr_bytes *out,
		       void (*render)(struct printer *, struct fr_bytes *, const struct stack *))
{
	const struct stack *stack;
	size_t start = out->size;
	uint64_t *place;

	if (!constant_of(printer, &printer->stack)) {
		render(printer, out, NULL);
		return;
	}
	stack = printer->selects ? printer->selected : stacks_read(printer->stacks, printer->stack);
	place = put_known(printer, out, stack);
	if (place) {
		render(printer, out, stack);
		keep(printer, out, start, place);
	}
}
