/* recctl/printing/choice.c - see choice.h. */
#include "recctl/printing/choice.h"

#include "recctl/output/put.h"
#include "recctl/recording.h"

#include <stdlib.h>

enum verdict {
	UNWANTED,
	WANTED,
	MEASUREMENT,
};

/* Packed, since a chunk may have a million. */
struct __attribute__((packed)) place {
	int64_t start_ns;
	uint32_t offset;
};

static enum verdict judge(struct choice *choice, const struct fr_jfr_type *type)
{
	if (!type->is_event)
		return UNWANTED;
	if (choice->types.count)
		return patterns_match_type(&choice->types, type->name) ? WANTED : UNWANTED;
	if (choice->brief && is_measurement(type))
		return MEASUREMENT;
	return choice->brief && describes_chunk(type) ? UNWANTED : WANTED;
}

static const struct place *end_of_run(const struct place *at, const struct place *end)
{
	while (at < end && ++at < end && at[-1].start_ns <= at->start_ns)
		;
	return at;
}

/* Merges each two neighbouring runs. Returns whether there were more than two. */
static bool merge_runs(const struct place *from, size_t count, struct place *to)
{
	const struct place *left = from, *end = from + count;
	size_t merges = 0;

	for (; left < end; merges++) {
		const struct place *middle = end_of_run(left, end), *right = middle;
		const struct place *stop = end_of_run(middle, end);

		while (left < middle && right < stop)
			*to++ = right->start_ns < left->start_ns ? *right++ : *left++;
		to = mempcpy(to, left, (size_t)(middle - left) * sizeof(*to));
		to = mempcpy(to, right, (size_t)(stop - right) * sizeof(*to));
		left = stop;
	}
	return merges > 1;
}

/* A chunk is its threads' buffers one after the other, each mostly in order. qsort() makes no use
 * of that, and would take as long as all the rest of printing. */
static void sort_places(struct choice *choice, size_t count)
{
	for (bool more = count > 1; more;) {
		struct fr_bytes from = choice->places;

		fr_bytes_clear(&choice->spare);
		more = merge_runs((const struct place *)from.data, count,
				  must(fr_bytes_room(&choice->spare, from.size)));
		choice->places = choice->spare;
		choice->places.size = from.size;
		choice->spare = from;
	}
}

size_t choose_events(struct choice *choice, struct fr_jfr_chunk *chunk)
{
	uint8_t *verdicts = must(malloc(chunk->schema.type_count + 1));
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	struct fr_jfr_event event;
	size_t count = 0;

	for (size_t i = 0; i < chunk->schema.type_count; i++)
		verdicts[i] = (uint8_t)judge(choice, &chunk->schema.types[i]);
	fr_bytes_clear(&choice->places);
	while (fr_jfr_next_event(chunk, &events, &event)) {
		struct place place = { event.start_ns,
				       (uint32_t)((size_t)(events.at - chunk->data) - event.size) };
		enum verdict verdict = verdicts[event.type->index];

		if (verdict == UNWANTED || place.offset < choice->fresh ||
		    !range_holds(&choice->range, event.start_ns, event.duration_ns))
			continue;
		if (verdict == MEASUREMENT) {
			choice->measurements++;
		} else {
			put_bytes(&choice->places, &place, sizeof(place));
			count++;
		}
	}
	free(verdicts);
	sort_places(choice, count);
	return count;
}

struct fr_jfr_event chosen_event(const struct choice *choice, struct fr_jfr_chunk *chunk,
				 size_t index)
{
	const struct place *place = (const struct place *)choice->places.data + index;
	struct fr_jfr_cursor at = fr_jfr_cursor_at(chunk, chunk->data + place->offset);
	struct fr_jfr_event event;

	fr_jfr_next_event(chunk, &at, &event); /* It was read there before. */
	return event;
}

void choice_report(const struct choice *choice)
{
	if (patterns_report_unmatched(&choice->types, "event type"))
		hint(0, "'recctl summary' lists the types");
}

void choice_free(struct choice *choice)
{
	patterns_free(&choice->types);
	fr_bytes_free(&choice->places);
	fr_bytes_free(&choice->spare);
}
