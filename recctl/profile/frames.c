/* recctl/profile/frames.c - see frames.h. */
#include "recctl/profile/frames.h"

#include "recctl/output/put.h"
#include "recctl/profile/debug.h"
#include "recctl/profile/naming.h"

#include <stdlib.h>

void **pool_at(struct pool *pool, const void *key, size_t size, size_t *number)
{
	size_t found = names_number(&pool->keys, key, size);

	if (number)
		*number = found;
	return element_at(&pool->blocks, found, sizeof(void *));
}

void pool_free(struct pool *pool)
{
	for (size_t i = 0; i < pool->keys.count; i++)
		free(((void **)pool->blocks.data)[i]);
	names_free(&pool->keys);
	fr_bytes_free(&pool->blocks);
}

static void *copy_of(const void *model, size_t size)
{
	return memcpy(must(malloc(size)), model, size);
}

void frames_init(struct frames *frames, const struct style *style)
{
	*frames = (struct frames){ .style = *style };
	if (!(style->bits & STYLE_RECORDED))
		frames->debug = debug_open(style->debug_dirs);
}

void frames_free(struct frames *frames)
{
	if (frames->debug)
		debug_close(frames->debug);
	pool_free(&frames->texts);
	pool_free(&frames->modules);
	pool_free(&frames->frames);
	pool_free(&frames->expansions);
	names_free(&frames->labels);
	fr_bytes_free(&frames->matches);
	fr_bytes_free(&frames->scratch);
}

const char *frames_text(struct frames *frames, const void *bytes, size_t length)
{
	const char *from = bytes;
	size_t size = length + 1;
	void **known;
	char *to;

	if (!length)
		return "";
	known = pool_at(&frames->texts, bytes, length, NULL);
	if (*known)
		return *known;
	for (size_t i = 0; i < length; i++)
		size += !from[i];
	*known = to = must(malloc(size));
	for (size_t i = 0; i < length; i++) {
		if (from[i])
			*to++ = from[i];
		else
			to = stpcpy(to, "\xc0\x80");
	}
	*to = '\0';
	return *known;
}

static const char *take_scratch(struct frames *frames)
{
	const char *text = frames_text(frames, frames->scratch.data, frames->scratch.size);

	fr_bytes_clear(&frames->scratch);
	return text;
}

static uint64_t text_key(const char *text)
{
	return text && *text ? (uintptr_t)text : 0;
}

const struct stack_module *frames_module(struct frames *frames, struct stack_module model)
{
	uint64_t key[] = { text_key(model.name), text_key(model.path), text_key(model.build_id) };
	void **known = pool_at(&frames->modules, key, sizeof(key), &model.number);

	if (!*known)
		*known = copy_of(&model, sizeof(model));
	return *known;
}

unsigned frames_match(const struct frames *frames, const char *name)
{
	return (style_matches(frames->style.include, name) ? MATCH_INCLUDE : 0u) |
	       (style_matches(frames->style.exclude, name) ? MATCH_EXCLUDE : 0u);
}

static void **place_of(struct pool *pool, struct stack_frame *frame)
{
	uint64_t key[] = {
		(uint64_t)frame->kind << 1 | frame->java,
		(uintptr_t)frame->module,
		text_key(frame->function),
		text_key(frame->mangled),
		text_key(frame->file),
		(uint64_t)frame->line,
		frame->address,
	};

	return pool_at(pool, key, sizeof(key), &frame->number);
}

static const char *label_of(struct frames *frames, const struct stack_frame *frame, unsigned bits)
{
	put_label(&frames->scratch, frame, bits);
	return take_scratch(frames);
}

/* A pattern may name a frame as it is shown, bare, or with its library. */
static unsigned match_frame(struct frames *frames, const struct stack_frame *frame)
{
	const struct style *style = &frames->style;
	unsigned match;

	if (!has_any(style->include) && !has_any(style->exclude))
		return 0;
	match = frames_match(frames, frame->label) | frames_match(frames, frame->function);
	for (int i = 0; i < 2; i++) {
		const char *const *pattern = i ? style->exclude : style->include;

		for (; pattern && *pattern; pattern++)
			if (strchr(*pattern, '`') &&
			    style_matches((const char *[]){ *pattern, NULL },
					  label_of(frames, frame, STYLE_LIBRARY)))
				match |= i ? MATCH_EXCLUDE : MATCH_INCLUDE;
	}
	return match;
}

const struct stack_frame *frames_add(struct frames *frames, struct stack_frame model)
{
	void **known;

	if (!frames->style.addresses) {
		model.address = 0;
		model.line = frames->style.bits & STYLE_LINE ? model.line : 0;
		model.file = model.line ? model.file : "";
	}
	known = place_of(&frames->frames, &model);
	if (*known)
		return *known;
	if (!model.function && (model.java || model.kind == FRAME_TYPE)) {
		model.function = "";
		model.function = label_of(frames, &model, 0);
	} else if (!model.function) {
		put_demangled(&frames->scratch, model.mangled);
		model.function = take_scratch(frames);
	}
	model.label = label_of(frames, &model, frames->style.bits);
	model.label_number = names_number(&frames->labels, model.label, strlen(model.label));
	*(uint8_t *)element_at(&frames->matches, model.number, 1) =
		(uint8_t)match_frame(frames, &model);
	return *known = copy_of(&model, sizeof(model));
}

static const char *text_of(struct frames *frames, const char *text)
{
	return text ? frames_text(frames, text, strlen(text)) : "";
}

const struct expansion *frames_expand(struct frames *frames, struct stack_frame model)
{
	void **known = place_of(&frames->expansions, &model);
	const struct debug_call *calls = NULL;
	struct expansion *expansion;
	size_t count = 0;

	if (*known)
		return *known;
	if (frames->debug && model.kind == FRAME_NATIVE && model.module && model.address &&
	    (!frames->style.no_inlining || is_unnamed(model.mangled)))
		count = debug_find(frames->debug, model.module, model.address, &calls);
	if (count && frames->style.no_inlining) {
		calls += count - 1;
		count = 1;
	}
	*known = expansion = must(malloc(sizeof(*expansion) + FR_MAX(count, 1) * sizeof(void *)));
	expansion->count = 0;
	for (size_t i = 0; i < FR_MAX(count, 1); i++) {
		struct stack_frame frame = model;
		const struct stack_frame *added;

		if (count) {
			frame.kind = i + 1 < count ? FRAME_INLINED : FRAME_NATIVE;
			frame.file = text_of(frames, calls[i].file);
			frame.line = calls[i].line;
		}
		if (count && calls[i].symbol && (i + 1 < count || is_unnamed(model.mangled))) {
			frame.mangled = text_of(frames, calls[i].symbol);
			frame.function = NULL;
		}
		added = frames_add(frames, frame);
		/* What FREC_EVENT defines would be on top of every event's stack. */
		if (i + 1 >= count || (calls[i].symbol && !strstr(added->function, "frec_write_")))
			expansion->frames[expansion->count++] = added;
	}
	return expansion;
}
