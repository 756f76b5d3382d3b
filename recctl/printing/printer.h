/* recctl/printing/printer.h - renders events, as text or as JSON.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_PRINTER_H
#define RECCTL_PRINTER_H

#include "recctl/output/escape.h"
#include "recctl/profile/stacks.h"
#include "recctl/recording.h"

/* Constants can refer to each other in circles and fan out without end. A circle is cut where it
 * closes, and past these bounds an event's values are left out. */
#define PRINTER_DEPTH_MAX 32
#define PRINTER_EVENT_MAX (64 * FR_MIB)
#define PRINTER_CONSTANTS_MAX 4096 /* structs reached through keys */

/* A piece of `names`. */
struct piece {
	uint32_t start;
	uint32_t length;
};

/* What is worked out once for each type of a chunk. */
struct layout {
	size_t thread; /* where in its fields the event's own thread and stack are, or 0 */
	size_t stack;
	struct piece *labels; /* by field: what goes before its value; the first is the type's */
};

/* One printer serves one of the two forms. */
struct printer {
	struct style style;
	struct stacks *stacks;
	bool selects; /* whether the style rules out events, or adds their thread to their stack */
	struct fr_bytes scratch;

	/* Of the chunk in hand. */
	struct fr_jfr_chunk *chunk;
	int64_t pid;		/* of the recording, or 0 */
	struct layout *layouts; /* by type index */
	size_t layout_count;
	struct fr_bytes names;
	struct fr_map known; /* a constant's or a stack's address -> its place in `texts` */
	struct fr_bytes texts;

	/* Of the event in hand. */
	const struct fr_jfr_type *type;
	struct fr_jfr_value thread;
	struct fr_jfr_value stack;
	const struct stack *selected; /* if the style selects */
	struct fr_jfr_value *fields;  /* all the others, after the start and the duration */
	size_t field_count;
	size_t size_limit;
	size_t constants_left;
	const uint8_t *path[PRINTER_DEPTH_MAX]; /* the constants that the value in hand is within */
};

/* The style's lists must outlive the printer. */
void printer_open(struct printer *printer, const struct style *style);
void printer_close(struct printer *printer);

/* Before the events of each new chunk. */
void printer_enter(struct printer *printer, struct fr_jfr_chunk *chunk);

/* Both add whole lines, or nothing for an event that printer_take() refuses. */
void put_event_text(struct printer *printer, struct fr_bytes *out,
		    const struct fr_jfr_event *event);
void put_event_json(struct printer *printer, struct fr_bytes *out,
		    const struct fr_jfr_event *event);

/* Takes the event in hand. False if it is damaged, or a filter rules it out. */
bool printer_take(struct printer *printer, const struct fr_bytes *out,
		  const struct fr_jfr_event *event);

/* Of the event in hand: one of its values, and the object of all its `fields`. */
void put_value_json(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value value);
void put_fields_json(struct printer *printer, struct fr_bytes *out);
/* The same fields as " name=value" each. Not with a printer that has written JSON. */
void put_fields_text(struct printer *printer, struct fr_bytes *out);

/* The rest is for the two forms. */

/* Resolves the value, and says whether it is within the bounds. */
bool printer_admit(struct printer *printer, const struct fr_bytes *out, struct fr_jfr_value *value,
		   unsigned depth);

/* Adds what goes before a field of the event in hand, or for the first field before the event.
 * `render` is called once for each. */
static inline void
printer_put_label(struct printer *printer, struct fr_bytes *out, const struct fr_jfr_field *of,
		  void (*render)(struct fr_bytes *, const struct fr_jfr_type *, size_t))
{
	const struct fr_jfr_type *type = printer->type;
	size_t field = (size_t)(of - type->fields);
	struct piece *label = &printer->layouts[type->index].labels[field];

	if (!label->length && printer->names.size < PRINTER_EVENT_MAX) {
		label->start = (uint32_t)printer->names.size;
		render(&printer->names, type, field);
		label->length = (uint32_t)printer->names.size - label->start;
	}
	if (label->length)
		put_bytes(out, printer->names.data + label->start, label->length);
	else
		render(out, type, field);
}

/* These add what `render` makes of the event's thread or stack, which many events share: it is
 * called once for each. Where there is none, it is given null. */
void printer_put_thread(struct printer *printer, struct fr_bytes *out,
			void (*render)(struct printer *, struct fr_bytes *, struct fr_jfr_value));
void printer_put_stack(struct printer *printer, struct fr_bytes *out,
		       void (*render)(struct printer *, struct fr_bytes *, const struct stack *));

#endif
