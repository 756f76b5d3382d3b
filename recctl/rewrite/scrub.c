/* recctl/rewrite/scrub.c - see scrub.h. */
#include "recctl/rewrite/scrub.h"

#include "recctl/output/put.h"
#include "recctl/recording.h"

#include <ctype.h>
#include <stdlib.h>

enum role {
	ROLE_NONE,
	ROLE_SETTING, /* is for the type with its `id` */
	ROLE_NOTE,    /* may name a type in its text */
	ROLE_MODULE,
	ROLE_SYMBOL,
};

struct scrubbed_type {
	enum role role;
	bool removed;
	size_t thread;	/* which field is the event's own thread, or 0 */
	uint64_t count; /* of events removed if the type is, else of values that stay */
};

static const struct {
	const char *type;
	enum role role;
} roles[] = {
	{ "jdk.ActiveSetting", ROLE_SETTING }, { "flightrec.Throttled", ROLE_NOTE },
	{ "flightrec.Dump", ROLE_NOTE },       { "flightrec.Problem", ROLE_NOTE },
	{ "flightrec.Module", ROLE_MODULE },   { "flightrec.Symbol", ROLE_SYMBOL },
};

/* Where a JVM writes the names of threads as text. */
static const char *const quoting_threads[] = {
	"jdk.ThreadDump.result",
	"jdk.types.OldObject.description",
	"jdk.types.OldObjectGcRoot.description",
};

static size_t tally(struct scrub_list *list, const void *name, size_t length, uint64_t count)
{
	size_t number = names_number(&list->removed, name, length);

	*(uint64_t *)element_at(&list->counts, number, sizeof(count)) += count;
	return number;
}

static char *full_name(const char *type, const struct fr_jfr_field *field)
{
	return new_text("%s.%s", type, field->name);
}

/* What every event has, and nobody means by `*`. */
static bool is_common(const struct fr_jfr_field *field)
{
	return is_event_thread(field) || is_event_stack(field) || !strcmp(field->name, "duration");
}

/* An event needs its time. Of a constant only text can go: readers fail on a null method. */
static bool is_removable(const struct fr_jfr_type *type, const struct fr_jfr_field *field)
{
	if (type->is_event)
		return field != type->fields;
	return !type->simple && field->type->kind == FR_JFR_KIND_STRING;
}

static bool matches_name(struct pattern *pattern, const struct fr_jfr_field *field)
{
	if (!is_common(field))
		return pattern_match(pattern, field->name);
	return !strcasecmp(pattern->text, field->name) ||
	       (is_event_thread(field) && !strcasecmp(pattern->text, "eventThread"));
}

/* A pattern is FIELD or TYPE.FIELD. Without TYPE it spares constants, and the settings by which
 * samples are weighed: nobody means those by `name` or `id`. */
static bool matches_field(struct pattern *pattern, const struct fr_jfr_type *type, enum role role,
			  const struct fr_jfr_field *field)
{
	const char *dot = strrchr(pattern->text, '.');
	struct pattern part = { .text = dot ? (char *)dot + 1 : pattern->text };
	bool matches;

	if (!is_removable(type, field) || !matches_name(&part, field))
		return false;
	if (!dot)
		return type->is_event && (role != ROLE_SETTING || is_common(field));
	part.text = must(strndup(pattern->text, (size_t)(dot - pattern->text)));
	matches = pattern_match_type(&part, type->name);
	free(part.text);
	return matches;
}

static bool quotes_threads(const struct fr_jfr_type *type, const struct fr_jfr_field *field)
{
	char *name = full_name(type->name, field);
	bool found = false;

	for (size_t i = 0; i < FR_COUNT(quoting_threads); i++)
		found |= !strcmp(name, quoting_threads[i]);
	free(name);
	return found;
}

static void plan_fields(struct scrub *scrub, const struct fr_jfr_type *type)
{
	struct patterns *patterns = &scrub->lists[SCRUB_FIELDS].patterns;
	struct scrubbed_type *scrubbed = &scrub->types[type->index];
	struct file_type *in_file = &scrub->encoder->types[type->index];

	for (size_t i = 0; i < type->field_count; i++) {
		const struct fr_jfr_field *field = &type->fields[i];
		bool goes = scrub->lists[SCRUB_THREADS].patterns.count &&
			    is_removable(type, field) && quotes_threads(type, field);

		if (is_event_thread(field) && !in_file->describes)
			scrubbed->thread = i;
		for (size_t j = 0; j < patterns->count; j++)
			if (matches_field(&patterns->items[j], type, scrubbed->role, field))
				goes = patterns->items[j].matched = true;
		if (!goes)
			continue;
		/* Readers fail on half a setting. */
		scrubbed->removed |= scrubbed->role == ROLE_SETTING && !is_common(field);
		if (!in_file->fates)
			in_file->fates = must(calloc(type->field_count, sizeof(*in_file->fates)));
		in_file->fates[i] = is_standard_type(type) || is_common(field) || !type->is_event
					    ? FIELD_EMPTIED
					    : FIELD_DROPPED;
	}
}

static void plan_type(struct scrub *scrub, const struct fr_jfr_type *type)
{
	struct scrubbed_type *scrubbed = &scrub->types[type->index];

	for (size_t i = 0; i < FR_COUNT(roles); i++)
		if (!strcmp(type->name, roles[i].type))
			scrubbed->role = roles[i].role;
	scrubbed->removed = type->is_event &&
			    patterns_match_type(&scrub->lists[SCRUB_EVENTS].patterns, type->name);
	plan_fields(scrub, type);
	scrub->encoder->types[type->index].undeclared =
		!is_standard_type(type) && (scrubbed->removed || !type->is_event);
}

static struct fr_jfr_value constant_of(struct fr_jfr_chunk *chunk, const struct fr_jfr_type *type,
				       uint64_t key)
{
	static const struct fr_jfr_field any;
	struct fr_jfr_value value = {
		.kind = FR_JFR_KIND_KEY, .type = type, .field = &any, .key = key
	};

	fr_jfr_resolve(chunk, &value);
	return value;
}

static bool matches_text(struct patterns *patterns, struct fr_jfr_string string)
{
	char *text = string.bytes ? must(strndup(string.bytes, string.length)) : NULL;
	bool any = false;

	for (size_t i = 0; text && i < patterns->count; i++)
		any |= pattern_match(&patterns->items[i], text);
	free(text);
	return any;
}

/* A number is a thread's id only as a whole pattern: `*1` is for names. */
static bool matches_thread(struct patterns *patterns, struct fr_jfr_chunk *chunk,
			   struct fr_jfr_value value)
{
	struct thread thread = thread_of(chunk, value);
	bool any = matches_text(patterns, thread.name);

	any |= matches_text(patterns, fr_jfr_get_string(chunk, value, "osName"));
	for (size_t i = 0; i < patterns->count; i++) {
		char *end;

		if (strtoll(patterns->items[i].text, &end, 10) == thread.tid && !*end)
			any = patterns->items[i].matched = true;
	}
	return any;
}

static void plan_thread(void *context, const struct fr_jfr_type *type, uint64_t key)
{
	struct scrub *scrub = context;
	struct scrub_list *list = &scrub->lists[SCRUB_THREADS];
	struct fr_jfr_chunk *chunk = scrub->encoder->chunk;
	struct fr_jfr_string name;
	const uint8_t *constant;

	if (strcmp(type->name, "java.lang.Thread") != 0 ||
	    !matches_thread(&list->patterns, chunk, constant_of(chunk, type, key)))
		return;
	name = thread_of(chunk, constant_of(chunk, type, key)).name;
	constant = fr_jfr_find_constant(chunk, type, key);
	*(uint64_t *)must(fr_map_at(&scrub->threads, (uintptr_t)constant)) =
		1 + tally(list, name.bytes, name.length, 0);
	encoder_forget(scrub->encoder, constant);
}

void scrub_begin(struct scrub *scrub, struct encoder *encoder)
{
	const struct fr_jfr_schema *schema = &encoder->chunk->schema;

	scrub->encoder = encoder;
	scrub->settled = false;
	scrub->types = must(calloc(schema->type_count + 1, sizeof(*scrub->types)));
	for (size_t i = 0; i < schema->type_count; i++)
		plan_type(scrub, &schema->types[i]);
	declare_what_is_needed(schema, encoder->types);
	if (scrub->lists[SCRUB_THREADS].patterns.count)
		fr_jfr_each_key(encoder->chunk, plan_thread, scrub);
}

/* Where the constant is that an event's field refers to, or NULL. */
static const uint8_t *constant_in(struct fr_jfr_chunk *chunk, const struct fr_jfr_event *event,
				  const char *name)
{
	struct fr_jfr_items fields = fr_jfr_event_value(event).items;
	struct fr_jfr_value value;

	while (fr_jfr_next(chunk, &fields, &value))
		if (value.kind == FR_JFR_KIND_KEY && !strcmp(value.field->name, name))
			return fr_jfr_find_constant(chunk, value.type, value.key);
	return NULL;
}

static bool is_of_removed_thread(struct scrub *scrub, const struct fr_jfr_event *event)
{
	size_t field = scrub->types[event->type->index].thread;
	const uint8_t *thread;
	uint64_t number;

	if (!field || !scrub->threads.count)
		return false;
	thread = constant_in(scrub->encoder->chunk, event, event->type->fields[field].name);
	number = thread ? *(uint64_t *)must(fr_map_at(&scrub->threads, (uintptr_t)thread)) : 0;
	if (number)
		((uint64_t *)scrub->lists[SCRUB_THREADS].counts.data)[number - 1]++;
	return number;
}

/* Whether the name is there, and not as the start of a longer one. */
static bool mentions(struct fr_jfr_string text, const char *name)
{
	const char *at = text.bytes, *end = at + text.length;
	size_t length = strlen(name);

	while (length && (at = memmem(at, (size_t)(end - at), name, length))) {
		at += length;
		if (at == end || !(isalnum((unsigned char)*at) || *at == '_'))
			return true;
	}
	return false;
}

static bool names_undeclared_type(const struct scrub *scrub, const struct fr_jfr_event *event)
{
	struct fr_jfr_chunk *chunk = scrub->encoder->chunk;
	struct fr_jfr_items fields = fr_jfr_event_value(event).items;
	struct fr_jfr_value value;

	while (fr_jfr_next(chunk, &fields, &value)) {
		fr_jfr_resolve(chunk, &value);
		for (size_t i = 0; value.kind == FR_JFR_KIND_STRING && i < chunk->schema.type_count;
		     i++)
			if (scrub->types[i].removed && scrub->encoder->types[i].undeclared &&
			    mentions(value.string, chunk->schema.types[i].name))
				return true;
	}
	return false;
}

/* Whether the event is only about something that is gone. */
static bool is_orphan(struct scrub *scrub, const struct fr_jfr_event *event, enum role role)
{
	struct fr_jfr_chunk *chunk = scrub->encoder->chunk;
	struct fr_jfr_value fields = fr_jfr_event_value(event);
	const struct fr_jfr_type *type;

	switch (role) {
	case ROLE_SETTING:
		type = fr_jfr_type_of(&chunk->schema,
				      (uint64_t)fr_jfr_get_integer(chunk, fields, "id"));
		return type && scrub->encoder->types[type->index].undeclared;
	case ROLE_NOTE:
		return names_undeclared_type(scrub, event);
	case ROLE_MODULE:
		return !encoder_uses(scrub->encoder, constant_in(chunk, event, "type"));
	case ROLE_SYMBOL:
		return !encoder_uses(scrub->encoder, constant_in(chunk, event, "method"));
	default:
		return false;
	}
}

bool scrub_admits(struct scrub *scrub, const struct fr_jfr_event *event)
{
	struct scrubbed_type *type = &scrub->types[event->type->index];

	if (scrub->settled != (type->role == ROLE_MODULE || type->role == ROLE_SYMBOL))
		return false;
	if (!type->removed && (is_of_removed_thread(scrub, event) ||
			       (type->role && is_orphan(scrub, event, type->role))))
		return false;
	type->count++;
	return !type->removed;
}

static void count_constant(void *context, const struct fr_jfr_type *type, uint64_t key)
{
	struct scrub *scrub = context;
	const uint8_t *constant = fr_jfr_find_constant(scrub->encoder->chunk, type, key);

	scrub->types[type->index].count +=
		!type->is_event && encoder_uses(scrub->encoder, constant);
}

void scrub_settle(struct scrub *scrub)
{
	encode_constants(scrub->encoder);
	fr_jfr_each_key(scrub->encoder->chunk, count_constant, scrub);
	scrub->settled = true;
}

static void mark_used(struct scrub *scrub, const struct fr_jfr_type *type)
{
	struct patterns *events = &scrub->lists[SCRUB_EVENTS].patterns;
	struct patterns *fields = &scrub->lists[SCRUB_FIELDS].patterns;

	for (size_t i = 0; type->is_event && i < events->count; i++)
		events->items[i].used |= pattern_match_type(&events->items[i], type->name);
	for (size_t i = 0; i < fields->count; i++)
		for (size_t j = 0; j < type->field_count; j++)
			fields->items[i].used |=
				matches_field(&fields->items[i], type,
					      scrub->types[type->index].role, &type->fields[j]);
}

static void tally_type(struct scrub *scrub, const struct fr_jfr_type *type)
{
	const struct scrubbed_type *scrubbed = &scrub->types[type->index];
	const enum field_fate *fates = scrub->encoder->types[type->index].fates;

	if (!scrubbed->count)
		return;
	mark_used(scrub, type);
	if (scrubbed->removed)
		tally(&scrub->lists[SCRUB_EVENTS], type->name, strlen(type->name), scrubbed->count);
	for (size_t i = 0; fates && !scrubbed->removed && i < type->field_count; i++) {
		char *name = full_name(type->name, &type->fields[i]);

		if (fates[i] != FIELD_KEPT)
			tally(&scrub->lists[SCRUB_FIELDS], name, strlen(name), scrubbed->count);
		free(name);
	}
}

void scrub_end(struct scrub *scrub)
{
	const struct fr_jfr_schema *schema = &scrub->encoder->chunk->schema;

	for (size_t i = 0; i < schema->type_count; i++)
		tally_type(scrub, &schema->types[i]);
	free(scrub->types);
	fr_map_free(&scrub->threads);
}

void scrub_free(struct scrub *scrub)
{
	for (struct scrub_list *list = scrub->lists; list < scrub->lists + SCRUB_KINDS; list++) {
		patterns_free(&list->patterns);
		names_free(&list->removed);
		fr_bytes_free(&list->counts);
	}
}
