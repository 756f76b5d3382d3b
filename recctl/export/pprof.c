/* recctl/export/pprof.c - see pprof.h.
 *
 * Each table of the message is an array of protobuf-c's structs, found by a key of what makes an
 * entry differ. They grow while samples come, so they point at each other only once encoding
 * begins.
 */
#include "recctl/export/pprof.h"

#include "recctl/export/profile.pb-c.h"
#include "recctl/export/text.h"
#include "recctl/gzip.h"
#include "recctl/names.h"

#include <math.h>
#include <stdlib.h>

#define VALUES_MAX 4

struct value_type {
	const char *type;
	const char *unit;
};

/* The names of Go's runtime, by which servers tell the kinds apart. Each count is followed by its
 * weight. No type of the faults is named "samples", or they would be filed as CPU time. */
static const struct layout {
	struct value_type values[VALUES_MAX];
	size_t count;
	struct value_type period;
} layouts[PROFILE_KINDS] = {
	[PROFILE_CPU] = { { { "samples", "count" }, { "cpu", "nanoseconds" } },
			  2,
			  { "cpu", "nanoseconds" } },
	[PROFILE_WALL] = { { { "samples", "count" }, { "wall", "nanoseconds" } },
			   2,
			   { "wall", "nanoseconds" } },
	[PROFILE_HEAP] = { { { "alloc_objects", "count" },
			     { "alloc_space", "bytes" },
			     { "inuse_objects", "count" },
			     { "inuse_space", "bytes" } },
			   4,
			   { "space", "bytes" } },
	[PROFILE_LIVE] = { { { "inuse_objects", "count" }, { "inuse_space", "bytes" } },
			   2,
			   { "space", "bytes" } },
	[PROFILE_LOCKS] = { { { "contentions", "count" }, { "delay", "nanoseconds" } },
			    2,
			    { "contentions", "count" } },
	[PROFILE_FAULTS] = { { { "major_faults", "count" }, { "faults", "count" } },
			     2,
			     { "faults", "count" } },
};

struct table {
	struct names keys;
	struct fr_bytes entries;
};

struct sum {
	const struct stack *stack;
	const char *thread; /* NULL without labels */
	const char *state;
	double counts[VALUES_MAX / 2];
	int64_t weights[VALUES_MAX / 2];
};

struct pprof {
	enum profile_kind kind;
	bool labels;
	int64_t period;
	struct table sums, mappings, locations, functions;
	struct names strings;
	size_t executable; /* its mapping's id, or 0 */
	struct fr_bytes blocks;
	struct fr_bytes scratch;
};

/* Zeroed if it is new. Valid until another is added. */
static void *entry_of(struct table *table, const void *key, size_t key_size, size_t size,
		      size_t *id)
{
	*id = names_number(&table->keys, key, key_size) + 1;
	return element_at(&table->entries, *id - 1, size);
}

static void table_free(struct table *table)
{
	names_free(&table->keys);
	fr_bytes_free(&table->entries);
}

/* Zeroed, and freed with the pprof. */
static void *allocate(struct pprof *pprof, size_t count, size_t size)
{
	void *block = must(calloc(count + 1, size));

	put_bytes(&pprof->blocks, (const void *)&block, sizeof(block));
	return block;
}

/* A repeated message is an array of pointers. */
static void *pointers_to(struct pprof *pprof, void *entries, size_t count, size_t size)
{
	void **pointers = allocate(pprof, count, sizeof(*pointers));

	for (size_t i = 0; i < count; i++)
		pointers[i] = (char *)entries + i * size;
	return pointers;
}

/* pprof prints these on a terminal as they are, and servers refuse what is not UTF-8. */
static int64_t string_of(struct pprof *pprof, const char *text)
{
	fr_bytes_clear(&pprof->scratch);
	put_escaped(&pprof->scratch, text, strlen(text), ESCAPE_PLAIN);
	return (int64_t)names_number(&pprof->strings, pprof->scratch.data, pprof->scratch.size);
}

unsigned pprof_kinds(enum profile_kind kind)
{
	return 1u << kind | (kind == PROFILE_HEAP ? 1u << PROFILE_LIVE : 0);
}

struct pprof *pprof_open(enum profile_kind kind, bool labels)
{
	struct pprof *pprof = must(calloc(1, sizeof(*pprof)));

	pprof->kind = kind;
	pprof->labels = labels;
	string_of(pprof, "");
	return pprof;
}

void pprof_close(struct pprof *pprof)
{
	for (size_t i = 0; i < pprof->blocks.size / sizeof(void *); i++)
		free(((void **)pprof->blocks.data)[i]);
	fr_bytes_free(&pprof->blocks);
	table_free(&pprof->sums);
	table_free(&pprof->mappings);
	table_free(&pprof->locations);
	table_free(&pprof->functions);
	names_free(&pprof->strings);
	fr_bytes_free(&pprof->scratch);
	free(pprof);
}

void pprof_add(void *context, const struct sample *sample)
{
	struct pprof *pprof = context;
	bool has_state = pprof->labels && sample->kind == PROFILE_WALL;
	const void *key[] = {
		sample->stack,
		pprof->labels ? sample->thread->name : NULL,
		!has_state	   ? NULL
		: sample->sleeping ? "sleeping"
				   : "running",
	};
	size_t id, pair = sample->kind != pprof->kind;
	struct sum *sum = entry_of(&pprof->sums, (const void *)key, sizeof(key), sizeof(*sum), &id);

	sum->stack = key[0];
	sum->thread = key[1];
	sum->state = key[2];
	sum->counts[pair] += sample->kind == PROFILE_FAULTS ? sample->major : sample->count;
	sum->weights[pair] += sample->weight;
	pprof->period = sample->period_ns;
}

static uint64_t mapping_of(struct pprof *pprof, const struct stack_frame *frame)
{
	const struct stack_module *module = frame->module;
	Pb__Mapping *mapping;
	size_t id;

	if (!module)
		return 0;
	mapping = entry_of(&pprof->mappings, &module->number, sizeof(module->number),
			   sizeof(*mapping), &id);
	if (!mapping->id) {
		pb__mapping__init(mapping);
		mapping->id = id;
		mapping->memory_start = module->start;
		mapping->memory_limit = module->end;
		mapping->filename = string_of(pprof, *module->path ? module->path : module->name);
		mapping->build_id = string_of(pprof, module->build_id);
		/* Or pprof would name the frames anew, from whatever file it finds at that path. */
		mapping->has_functions = true;
		if (!pprof->executable && *module->name != '[' && !strstr(module->name, ".so"))
			pprof->executable = id;
	}
	mapping->has_filenames |= *frame->file != '\0';
	mapping->has_line_numbers |= frame->line != 0;
	mapping->has_inline_frames |= frame->kind == FRAME_INLINED;
	return id;
}

static uint64_t function_of(struct pprof *pprof, const struct stack_frame *frame)
{
	const char *key[] = { frame->label, frame->mangled, frame->file };
	size_t id;
	Pb__Function *function =
		entry_of(&pprof->functions, (const void *)key, sizeof(key), sizeof(*function), &id);

	if (!function->id) {
		pb__function__init(function);
		function->id = id;
		function->name = string_of(pprof, frame->label);
		/* Given the same twice, pprof would strip the name of what is in () and <>. */
		if (strcmp(frame->mangled, frame->label) != 0)
			function->system_name = string_of(pprof, frame->mangled);
		function->filename = string_of(pprof, frame->file);
	}
	return id;
}

/* The frames are inlined calls, innermost first, and then the function that holds them. */
static uint64_t location_of(struct pprof *pprof, const struct stack_frame *const *frames,
			    size_t count)
{
	size_t id;
	Pb__Location *location = entry_of(&pprof->locations, (const void *)frames,
					  count * sizeof(void *), sizeof(*location), &id);
	Pb__Line *lines;

	if (location->id)
		return id;
	pb__location__init(location);
	location->id = id;
	lines = allocate(pprof, count, sizeof(*lines));
	for (size_t i = 0; i < count; i++) {
		pb__line__init(&lines[i]);
		lines[i].function_id = function_of(pprof, frames[i]);
		lines[i].line = frames[i]->line;
		location->mapping_id = mapping_of(pprof, frames[i]);
		location->address = frames[i]->module ? frames[i]->address : 0;
	}
	location->n_line = count;
	location->line = pointers_to(pprof, lines, count, sizeof(*lines));
	return id;
}

static void fill_locations(struct pprof *pprof, Pb__Sample *sample, const struct stack *stack)
{
	size_t depth = shown_depth(stack), start = 0;
	const struct stack_frame **frames = must(calloc(depth + 1, sizeof(void *)));

	sample->location_id = allocate(pprof, depth, sizeof(*sample->location_id));
	for (size_t i = 0; i < depth; i++)
		frames[i] = shown_frame(stack, depth - 1 - i);
	for (size_t i = 0; i < depth; i++) {
		/* A truncated stack may have lost the frame that held its last. */
		if (frames[i]->kind == FRAME_INLINED && i + 1 < depth &&
		    frames[i + 1]->kind < FRAME_THREAD)
			continue;
		sample->location_id[sample->n_location_id++] =
			location_of(pprof, frames + start, i + 1 - start);
		start = i + 1;
	}
	free((void *)frames);
}

static void fill_sample(struct pprof *pprof, Pb__Sample *sample, const struct sum *sum)
{
	const char *const texts[][2] = { { "thread", sum->thread }, { "state", sum->state } };
	Pb__Label *labels = allocate(pprof, FR_COUNT(texts), sizeof(*labels));

	pb__sample__init(sample);
	fill_locations(pprof, sample, sum->stack);
	sample->n_value = layouts[pprof->kind].count;
	sample->value = allocate(pprof, sample->n_value, sizeof(*sample->value));
	for (size_t i = 0; i < sample->n_value / 2; i++) {
		sample->value[2 * i] = llround(FR_MIN(sum->counts[i], (double)SAMPLE_WEIGHT_MAX));
		sample->value[2 * i + 1] = sum->weights[i];
	}
	for (size_t i = 0; i < FR_COUNT(texts); i++) {
		Pb__Label *label = &labels[sample->n_label];

		if (!texts[i][1] || !*texts[i][1])
			continue;
		pb__label__init(label);
		label->key = string_of(pprof, texts[i][0]);
		label->str = string_of(pprof, texts[i][1]);
		sample->n_label++;
	}
	sample->label = pointers_to(pprof, labels, sample->n_label, sizeof(*labels));
}

static void fill_type(struct pprof *pprof, Pb__ValueType *type, const struct value_type *names)
{
	pb__value_type__init(type);
	type->type = string_of(pprof, names->type);
	type->unit = string_of(pprof, names->unit);
}

static void fill_description(struct pprof *pprof, Pb__Profile *profile,
			     const struct profile_totals *totals)
{
	const struct layout *layout = &layouts[pprof->kind];
	Pb__ValueType *types = allocate(pprof, layout->count + 1, sizeof(*types));
	char comment[64];

	for (size_t i = 0; i < layout->count; i++)
		fill_type(pprof, &types[i], &layout->values[i]);
	profile->n_sample_type = layout->count;
	profile->sample_type = pointers_to(pprof, types, layout->count, sizeof(*types));
	profile->default_sample_type = types[1].type;
	profile->period_type = &types[layout->count];
	fill_type(pprof, profile->period_type, &layout->period);
	profile->period = FR_MAX(pprof->period, 1);
	profile->time_nanos = totals->start_ns;
	profile->duration_nanos = totals->covered_ns;
	if (totals->losses.lost) {
		snprintf(comment, sizeof(comment), "Events lost in this time: %ju",
			 totals->losses.lost);
		profile->n_comment = 1;
		profile->comment = allocate(pprof, 1, sizeof(*profile->comment));
		*profile->comment = string_of(pprof, comment);
	}
}

static void *list_of(struct pprof *pprof, struct table *table, size_t size, size_t *count)
{
	*count = table->keys.count;
	return pointers_to(pprof, table->entries.data, *count, size);
}

static void fill_tables(struct pprof *pprof, Pb__Profile *profile)
{
	profile->mapping =
		list_of(pprof, &pprof->mappings, sizeof(Pb__Mapping), &profile->n_mapping);
	if (pprof->executable) {
		Pb__Mapping *first = profile->mapping[0];

		profile->mapping[0] = profile->mapping[pprof->executable - 1];
		profile->mapping[pprof->executable - 1] = first;
	}
	profile->location =
		list_of(pprof, &pprof->locations, sizeof(Pb__Location), &profile->n_location);
	profile->function =
		list_of(pprof, &pprof->functions, sizeof(Pb__Function), &profile->n_function);
	profile->n_string_table = pprof->strings.count;
	profile->string_table = allocate(pprof, pprof->strings.count, sizeof(ProtobufCBinaryData));
	for (size_t i = 0; i < pprof->strings.count; i++) {
		struct fr_jfr_string text = names_text(&pprof->strings, i);

		profile->string_table[i] =
			(ProtobufCBinaryData){ text.length, (uint8_t *)text.bytes };
	}
}

void pprof_encode(struct pprof *pprof, const struct profile_totals *totals, struct fr_bytes *out)
{
	Pb__Profile profile = PB__PROFILE__INIT;
	size_t count = pprof->sums.keys.count;
	Pb__Sample *samples = allocate(pprof, count, sizeof(*samples));
	struct fr_bytes *packed = &pprof->scratch;

	for (size_t i = 0; i < count; i++)
		fill_sample(pprof, &samples[i], (const struct sum *)pprof->sums.entries.data + i);
	profile.n_sample = count;
	profile.sample = pointers_to(pprof, samples, count, sizeof(*samples));
	fill_description(pprof, &profile, totals);
	fill_tables(pprof, &profile);

	fr_bytes_clear(packed);
	packed->size = pb__profile__pack(
		&profile, must(fr_bytes_room(packed, pb__profile__get_packed_size(&profile))));
	gzip_pack(out, packed->data, packed->size);
}
