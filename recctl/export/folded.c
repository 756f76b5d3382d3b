/* recctl/export/folded.c - a profile as folded stacks: one line for each, with its weight.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/export/export.h"
#include "recctl/export/text.h"
#include "recctl/names.h"

#include <stdlib.h>

struct line {
	size_t text;
	int64_t weight;
};

struct folded {
	struct fr_bytes known; /* by stack: its line's number + 1 */
	struct names texts;    /* stacks that differ may read alike */
	struct fr_bytes lines;
	struct fr_bytes scratch;
};

/* Flame graph tools would take a number that ends the last name for a first of two weights. */
static void guard_number(struct fr_bytes *text)
{
	size_t start = text->size;

	while (start && strchr("0123456789.", text->data[start - 1]))
		start--;
	if (!start || text->data[start - 1] != ' ')
		return;
	put(text, "...");
	memmove(text->data + start + 3, text->data + start, text->size - 3 - start);
	memcpy(text->data + start - 1, (const char[]){ '\\', 'x', '2', '0' }, 4);
}

static void add_sample(void *context, const struct sample *sample)
{
	struct folded *folded = context;
	size_t *known = element_at(&folded->known, sample->stack->number, sizeof(*known));
	struct line *line;

	if (!*known) {
		fr_bytes_clear(&folded->scratch);
		put_folded(&folded->scratch, sample->stack);
		guard_number(&folded->scratch);
		*known = names_number(&folded->texts, folded->scratch.data, folded->scratch.size) +
			 1;
	}
	line = element_at(&folded->lines, *known - 1, sizeof(*line));
	line->text = *known - 1;
	line->weight += sample->weight;
}

static int by_text(const void *left, const void *right, void *texts)
{
	struct fr_jfr_string a = names_text(texts, ((const struct line *)left)->text);
	struct fr_jfr_string b = names_text(texts, ((const struct line *)right)->text);
	int order = memcmp(a.bytes, b.bytes, FR_MIN(a.length, b.length));

	return order ? order : (a.length > b.length) - (a.length < b.length);
}

static void send_lines(struct export_job *job, struct folded *folded)
{
	struct line *lines = (struct line *)folded->lines.data;
	struct fr_bytes *out = &folded->scratch;

	fr_bytes_clear(out);
	if (lines)
		qsort_r(lines, folded->texts.count, sizeof(*lines), by_text, &folded->texts);
	for (size_t i = 0; lines && i < folded->texts.count; i++) {
		struct fr_jfr_string text = names_text(&folded->texts, lines[i].text);

		put_bytes(out, text.bytes, text.length);
		put_char(out, ' ');
		put_signed(out, lines[i].weight);
		put_char(out, '\n');
		export_send_batch(job, out);
	}
	output_send(job->out, out);
}

int export_folded(struct export_job *job)
{
	struct folded folded = { 0 };
	struct profile_totals totals;
	int status = export_samples(job, 1u << job->kind, add_sample, &folded, &totals);

	if (has_result(status))
		send_lines(job, &folded);
	fr_bytes_free(&folded.known);
	names_free(&folded.texts);
	fr_bytes_free(&folded.lines);
	fr_bytes_free(&folded.scratch);
	return status;
}
