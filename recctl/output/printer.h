/* recctl/output/printer.h - renders the events of one chunk, as text or as JSON.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_PRINTER_H
#define RECCTL_PRINTER_H

#include "recctl/output/escape.h"
#include "recctl/recording.h"

/* Constants can refer to each other in circles and fan out without end. Past these bounds an
 * event's values are left out. */
#define PRINTER_DEPTH_MAX 8
#define PRINTER_EVENT_MAX (64 * FR_MIB)
#define PRINTER_CONSTANTS_MAX 4096 /* structs reached through keys */

/* Where in a type's fields the event's own thread and stack are, or 0. */
struct layout {
	size_t thread;
	size_t stack;
};

/* One printer serves one of the two forms. */
struct printer {
	struct fr_jfr_chunk *chunk;
	int64_t pid;		/* of the recording, or 0 */
	struct layout *layouts; /* by type index */
	struct fr_map known;	/* a constant's address -> its place in `texts` */
	struct fr_bytes texts;

	/* Of the event in hand. */
	struct fr_jfr_value thread;
	struct fr_jfr_value stack;
	struct fr_jfr_value *fields; /* all the others, after the start and the duration */
	size_t field_count;
	size_t size_limit;
	size_t constants_left;
};

void printer_open(struct printer *printer, struct fr_jfr_chunk *chunk);
void printer_close(struct printer *printer);

/* Both add whole lines, or nothing for an event that is damaged. */
void put_event_text(struct printer *printer, struct fr_bytes *out,
		    const struct fr_jfr_event *event);
void put_event_json(struct printer *printer, struct fr_bytes *out,
		    const struct fr_jfr_event *event);

/* Takes the event in hand. False if it is damaged. */
bool printer_take(struct printer *printer, const struct fr_bytes *out,
		  const struct fr_jfr_event *event);

/* Of the event in hand: one of its values, and the object of all its `fields`. */
void put_value_json(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value value);
void put_fields_json(struct printer *printer, struct fr_bytes *out);

/* The rest is for the two forms. */

/* Resolves the value, and says whether it is within the bounds. */
bool printer_admit(struct printer *printer, const struct fr_bytes *out, struct fr_jfr_value *value,
		   unsigned depth);

/* Adds what `render` makes of a thread or a stack, which many events share: it is called once
 * for each constant. Without a constant, it is given null. */
void printer_put_shared(struct printer *printer, struct fr_bytes *out, struct fr_jfr_value key,
			void (*render)(struct printer *, struct fr_bytes *, struct fr_jfr_value));

#endif
