/* recctl/output/printer.c - see printer.h. What the text and the JSON forms share. */
#include "recctl/output/printer.h"

#include <stdlib.h>

#define TEXTS_MAX (32 * FR_MIB)

void printer_open(struct printer *printer, struct fr_jfr_chunk *chunk)
{
	const struct fr_jfr_schema *schema = &chunk->schema;

	*printer = (struct printer){
		.chunk = chunk,
		.pid = recording_of(chunk).pid,
		.layouts = must(calloc(schema->type_count + 1, sizeof(*printer->layouts))),
		.fields = must(calloc(FR_JFR_FIELDS_MAX, sizeof(*printer->fields))),
	};
	for (size_t i = 0; i < schema->type_count; i++) {
		for (size_t j = 1; j < schema->types[i].field_count; j++) {
			if (is_event_thread(&schema->types[i].fields[j]))
				printer->layouts[i].thread = j;
			else if (is_event_stack(&schema->types[i].fields[j]))
				printer->layouts[i].stack = j;
		}
	}
}

void printer_close(struct printer *printer)
{
	free(printer->layouts);
	free(printer->fields);
	fr_map_free(&printer->known);
	fr_bytes_free(&printer->texts);
}

bool printer_take(struct printer *printer, const struct fr_bytes *out,
		  const struct fr_jfr_event *event)
{
	const struct layout *layout = &printer->layouts[event->type->index];
	struct fr_jfr_items items = fr_jfr_event_value(event).items;

	printer->thread.kind = printer->stack.kind = FR_JFR_KIND_NULL;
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
	return true;
}

bool printer_admit(struct printer *printer, const struct fr_bytes *out, struct fr_jfr_value *value,
		   unsigned depth)
{
	bool constant = value->kind == FR_JFR_KIND_KEY;

	fr_jfr_resolve(printer->chunk, value);
	if (out->size > printer->size_limit)
		return false;
	if (value->kind != FR_JFR_KIND_STRUCT && value->kind != FR_JFR_KIND_ARRAY)
		return true;
	if (depth >= PRINTER_DEPTH_MAX || (constant && !printer->constants_left))
		return false;
	printer->constants_left -= constant;
	return true;
}

void printer_put_shared(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value key,
			void (*render)(struct printer *, struct fr_bytes *, struct fr_jfr_value))
{
	const uint8_t *constant = key.kind == FR_JFR_KIND_KEY
					  ? fr_jfr_find_constant(printer->chunk, key.type, key.key)
					  : NULL;
	size_t start = out->size;
	uint64_t *place;

	if (!constant) {
		render(printer, out, (struct fr_jfr_value){ .kind = FR_JFR_KIND_NULL });
		return;
	}
	if (printer->texts.size > TEXTS_MAX) {
		fr_map_free(&printer->known);
		fr_bytes_clear(&printer->texts);
	}
	place = must(fr_map_at(&printer->known, (uintptr_t)constant));
	if ((uint32_t)*place) {
		put_bytes(out, printer->texts.data + (*place >> 32), (uint32_t)*place);
		return;
	}
	fr_jfr_resolve(printer->chunk, &key);
	render(printer, out, key);
	if (out->size - start <= TEXTS_MAX) {
		*place = (uint64_t)printer->texts.size << 32 | (out->size - start);
		put_bytes(&printer->texts, out->data + start, out->size - start);
	}
}
