/* recctl/profile/stacks.c - see stacks.h.
 *
 * Within a chunk a constant is known by where it lies, and a frame by its encoded bytes.
 */
#include "recctl/profile/stacks.h"

#include "recctl/output/put.h"
#include "recctl/profile/frames.h"
#include "recctl/recording.h"

#include <stdlib.h>

#define STACK_BYTES_KEPT (2 * FR_MIB)
/* Far beyond any writer's limit. Inlining could otherwise multiply a damaged stack. */
#define DEPTH_MAX 65536

struct known_thread {
	struct stack_thread thread;
	const struct stack_frame *root;
	unsigned match;
	bool named; /* by style.threads */
};

/* What is known of the current chunk. The maps' values are pointers. */
struct local {
	struct fr_jfr_chunk *chunk;
	bool described;
	bool ours;
	struct fr_map constants; /* -> stack or thread */
	struct fr_map mangled;	 /* method -> text */
	struct fr_map modules;	 /* class, or else name -> module */
	struct names encoded;
	struct fr_bytes expansions; /* by number in `encoded` */
};

struct stacks {
	struct frames frames;
	struct pool stacks, threads;
	struct fr_bytes matches; /* by stack number, a byte of enum match */
	struct fr_map rooted;	 /* stack and thread -> stack */
	struct fr_bytes building;
	struct fr_bytes scratch;
	struct local local;
};

static const void **slot(struct fr_map *map, const void *key)
{
	return must(fr_map_at(map, (uintptr_t)key));
}

struct stacks *stacks_open(const struct style *style)
{
	struct stacks *stacks = must(calloc(1, sizeof(*stacks)));

	frames_init(&stacks->frames, style);
	return stacks;
}

void stacks_enter(struct stacks *stacks, struct fr_jfr_chunk *chunk)
{
	struct local *local = &stacks->local;

	fr_map_free(&local->constants);
	fr_map_free(&local->mangled);
	fr_map_free(&local->modules);
	names_free(&local->encoded);
	fr_bytes_free(&local->expansions);
	*local = (struct local){ .chunk = chunk };
}

static void forget_stacks(struct stacks *stacks)
{
	pool_free(&stacks->stacks);
	fr_bytes_free(&stacks->matches);
	fr_map_free(&stacks->rooted);
	fr_map_free(&stacks->local.constants);
}

void stacks_close(struct stacks *stacks)
{
	stacks_enter(stacks, NULL);
	forget_stacks(stacks);
	pool_free(&stacks->threads);
	frames_free(&stacks->frames);
	fr_bytes_free(&stacks->building);
	fr_bytes_free(&stacks->scratch);
	free(stacks);
}

const char *stacks_text(struct stacks *stacks, struct fr_jfr_string text)
{
	return frames_text(&stacks->frames, text.bytes, text.length);
}

static const char *text_field(struct stacks *stacks, struct fr_jfr_value of, const char *name)
{
	return stacks_text(stacks, fr_jfr_get_string(stacks->local.chunk, of, name));
}

static const struct stack_module *module_named(struct stacks *stacks, const char *name)
{
	return frames_module(&stacks->frames,
			     (struct stack_module){ .name = name, .path = "", .build_id = "" });
}

static void note_module(struct stacks *stacks, struct fr_jfr_value event)
{
	struct local *local = &stacks->local;
	uint64_t bias = (uint64_t)fr_jfr_get_integer(local->chunk, event, "bias");
	struct fr_jfr_value class = fr_jfr_get(local->chunk, event, "type");
	const struct stack_module *module = frames_module(
		&stacks->frames,
		(struct stack_module){
			.name = text_field(stacks, event, "name"),
			.path = text_field(stacks, event, "path"),
			.build_id = text_field(stacks, event, "buildId"),
			.start = (uint64_t)fr_jfr_get_integer(local->chunk, event, "start") - bias,
			.end = (uint64_t)fr_jfr_get_integer(local->chunk, event, "end") - bias,
		});
	const void **known = slot(&local->modules, class.kind == FR_JFR_KIND_STRUCT
							   ? (const void *)class.items.in.at
							   : module->name);

	/* Two builds that only a name stands for: neither's lines may be given to the other. */
	if (*known && ((const struct stack_module *)*known)->build_id != module->build_id)
		module = module_named(stacks, module->name);
	*known = module;
}

static void describe(struct stacks *stacks)
{
	struct local *local = &stacks->local;
	struct fr_jfr_chunk *chunk = local->chunk;
	const struct fr_jfr_type *module = fr_jfr_type_named(&chunk->schema, "flightrec.Module");
	const struct fr_jfr_type *symbol = fr_jfr_type_named(&chunk->schema, "flightrec.Symbol");
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	struct fr_jfr_event event;

	local->described = true;
	local->ours = module || fr_jfr_type_named(&chunk->schema, "flightrec.Recording");
	while (local->ours && fr_jfr_next_event(chunk, &events, &event)) {
		if (event.type == module) {
			note_module(stacks, fr_jfr_event_value(&event));
		} else if (event.type == symbol) {
			struct fr_jfr_value fields = fr_jfr_event_value(&event);
			struct fr_jfr_value method = fr_jfr_get(chunk, fields, "method");

			if (method.kind == FR_JFR_KIND_STRUCT)
				*slot(&local->mangled, method.items.in.at) =
					text_field(stacks, fields, "mangled");
		}
	}
}

static enum frame_kind kind_named(const char *name)
{
	if (!strcmp(name, "JIT compiled") || !strcmp(name, "C1 compiled"))
		return FRAME_GENERATED;
	if (!strcmp(name, "Interpreted"))
		return FRAME_INTERPRETED;
	if (!strcmp(name, "Inlined"))
		return FRAME_INLINED;
	return strcmp(name, "Kernel") ? FRAME_NATIVE : FRAME_KERNEL;
}

static const struct stack_module *module_of(struct stacks *stacks, struct fr_jfr_value class,
					    const char *name)
{
	const struct stack_module *module;

	if (!*name)
		return NULL;
	module = *slot(&stacks->local.modules, class.items.in.at);
	if (!module)
		module = *slot(&stacks->local.modules, name);
	return module ? module : module_named(stacks, name);
}

static const struct expansion *read_frame(struct stacks *stacks, struct fr_jfr_value value)
{
	struct local *local = &stacks->local;
	struct fr_jfr_value method = fr_jfr_get(local->chunk, value, "method");
	struct fr_jfr_value class = fr_jfr_get(local->chunk, method, "type");
	const char *kind = text_field(stacks, value, "type"),
		   *owner = text_field(stacks, class, "name");
	const char *name = text_field(stacks, method, "name");
	const char *descriptor = text_field(stacks, method, "descriptor");
	struct stack_frame frame = {
		.kind = kind_named(kind),
		.mangled = *name ? name : frames_text(&stacks->frames, "[unknown]", 9),
		.file = "",
		.line = FR_MAX(fr_jfr_get_integer(local->chunk, value, "lineNumber"), 0),
		.address = (uint32_t)fr_jfr_get_integer(local->chunk, value, "bytecodeIndex"),
	};

	/* async-profiler gives C functions the type of Java's native methods, and this descriptor.
	 */
	frame.java = !local->ours && *owner && frame.kind != FRAME_KERNEL &&
		     strcmp(kind, "C++") != 0 && strcmp(descriptor, "()L;") != 0;
	if (frame.java) {
		fr_bytes_clear(&stacks->scratch);
		put_format(&stacks->scratch, "%s.%s%s", owner, name, descriptor);
		frame.mangled =
			frames_text(&stacks->frames, stacks->scratch.data, stacks->scratch.size);
	} else {
		const char *mangled = *name ? *slot(&local->mangled, method.items.in.at) : NULL;

		frame.module = module_of(stacks, class, owner);
		if (mangled && *mangled) {
			frame.function = name;
			frame.mangled = mangled;
		}
	}
	return frames_expand(&stacks->frames, frame);
}

static void add_frames(struct stacks *stacks, const struct stack_frame *const *frames, size_t count)
{
	put_bytes(&stacks->building, (const void *)frames, count * sizeof(void *));
}

/* Makes a stack of the frames that were added. */
static const struct stack *finish_stack(struct stacks *stacks, bool truncated)
{
	struct fr_bytes *building = &stacks->building;
	size_t size = building->size, number;
	struct stack *stack;
	uint8_t *match;
	void **known;

	put_char(building, (char)truncated);
	known = pool_at(&stacks->stacks, building->data, building->size, &number);
	fr_bytes_clear(building);
	if (*known)
		return *known;
	*known = stack = must(malloc(sizeof(*stack) + size));
	stack->number = number;
	stack->truncated = truncated;
	stack->depth = size / sizeof(void *);
	memcpy((void *)stack->frames, building->data, size);
	match = element_at(&stacks->matches, number, 1);
	for (size_t i = 0; i < stack->depth; i++)
		*match |= stacks->frames.matches.data[stack->frames[i]->number];
	return stack;
}

static const struct stack *read_stack(struct stacks *stacks, struct fr_jfr_value stack)
{
	struct local *local = &stacks->local;
	struct fr_jfr_items items = frames_of(local->chunk, stack);
	struct fr_jfr_value value;

	if (!local->described)
		describe(stacks);
	for (const uint8_t *start = items.in.at; fr_jfr_next(local->chunk, &items, &value);
	     start = items.in.at) {
		size_t number = names_number(&local->encoded, start, (size_t)(items.in.at - start));
		const struct expansion **known = (const struct expansion **)element_at(
			&local->expansions, number, sizeof(void *));

		if (!*known) {
			fr_jfr_resolve(local->chunk, &value);
			*known = read_frame(stacks, value);
		}
		if (stacks->building.size / sizeof(void *) >= DEPTH_MAX)
			return finish_stack(stacks, true);
		add_frames(stacks, (*known)->frames, (*known)->count);
	}
	return finish_stack(stacks, fr_jfr_get_integer(local->chunk, stack, "truncated"));
}

const struct stack *stacks_read(struct stacks *stacks, struct fr_jfr_value stack)
{
	const void **known;

	fr_jfr_resolve(stacks->local.chunk, &stack);
	if (stack.kind != FR_JFR_KIND_STRUCT)
		return finish_stack(stacks, false);
	known = slot(&stacks->local.constants, stack.items.in.at);
	if (!*known)
		*known = read_stack(stacks, stack);
	return *known;
}

static const struct stack_frame *pseudo_frame(struct stacks *stacks, enum frame_kind kind,
					      const char *name, size_t length)
{
	name = frames_text(&stacks->frames, name, length);
	return frames_add(&stacks->frames,
			  (struct stack_frame){ .kind = kind,
						.function = kind == FRAME_TYPE ? NULL : name,
						.mangled = name,
						.file = "" });
}

static bool is_named(const struct style *style, const struct stack_thread *thread)
{
	struct thread_patterns patterns = { .lists = style->threads };
	char tid[24];

	snprintf(tid, sizeof(tid), "%lld", (long long)thread->tid);
	for (const char *pattern; (pattern = style_next_thread(&patterns));)
		if (style_matches((const char *[]){ pattern, NULL }, thread->name) ||
		    !strcmp(pattern, tid))
			return true;
	return !has_any(style->threads);
}

bool is_chosen_thread(const struct stack_thread *thread)
{
	return ((const struct known_thread *)thread)->named;
}

static const struct stack_thread *add_thread(struct stacks *stacks, struct thread recorded)
{
	struct stack_thread thread = { 0, stacks_text(stacks, recorded.name), recorded.tid,
				       recorded.pid };
	int64_t key[] = { (intptr_t)thread.name, thread.tid, thread.pid };
	void **place = pool_at(&stacks->threads, key, sizeof(key), &thread.number);
	struct fr_bytes *label = &stacks->scratch;
	struct known_thread *known;

	if (*place)
		return *place;
	*place = known = must(calloc(1, sizeof(*known)));
	known->thread = thread;
	known->match = frames_match(&stacks->frames, thread.name);
	known->named = is_named(&stacks->frames.style, &thread);
	if (!known->named)
		known->match |= MATCH_EXCLUDE;
	if (stacks->frames.style.bits & STYLE_THREAD) {
		fr_bytes_clear(label);
		put_format(label, "[%s%stid=%lld]", thread.name, *thread.name ? " " : "",
			   (long long)thread.tid);
		known->root =
			pseudo_frame(stacks, FRAME_THREAD, (const char *)label->data, label->size);
		known->match |= stacks->frames.matches.data[known->root->number];
	}
	return &known->thread;
}

const struct stack_thread *stacks_thread(struct stacks *stacks, struct fr_jfr_value thread)
{
	const void **known;

	fr_jfr_resolve(stacks->local.chunk, &thread);
	if (thread.kind != FR_JFR_KIND_STRUCT)
		return add_thread(stacks, (struct thread){ 0 });
	/* Inverted, since in a damaged chunk a stack may begin at the same byte. */
	known = must(fr_map_at(&stacks->local.constants, ~(uintptr_t)thread.items.in.at));
	if (!*known)
		*known = add_thread(stacks, thread_of(stacks->local.chunk, thread));
	return *known;
}

const struct stack_thread *stacks_event_thread(struct stacks *stacks,
					       const struct fr_jfr_event *event)
{
	struct fr_jfr_items fields = fr_jfr_event_value(event).items;
	struct fr_jfr_value value;

	while (fr_jfr_next(stacks->local.chunk, &fields, &value))
		if (value.kind == FR_JFR_KIND_KEY && is_event_thread(value.field))
			return stacks_thread(stacks, value);
	return add_thread(stacks, (struct thread){ 0 });
}

const struct stack *stacks_select(struct stacks *stacks, const struct stack *stack,
				  const struct stack_thread *thread)
{
	const struct known_thread *known = (const struct known_thread *)thread;
	const char *const *include = stacks->frames.style.include;
	unsigned match = stacks->matches.data[stack->number] | known->match;
	const void **rooted;

	if ((match & MATCH_EXCLUDE) || (has_any(include) && !(match & MATCH_INCLUDE)))
		return NULL;
	if (!known->root)
		return stack;
	rooted = must(fr_map_at(&stacks->rooted, (stack->number + 1) << 32 | thread->number));
	if (!*rooted) {
		add_frames(stacks, stack->frames, stack->depth);
		add_frames(stacks, &known->root, 1);
		*rooted = finish_stack(stacks, stack->truncated);
	}
	return *rooted;
}

const struct stack *stacks_push(struct stacks *stacks, const struct stack *stack,
				enum frame_kind kind, const char *name)
{
	const struct stack_frame *leaf = pseudo_frame(stacks, kind, name, strlen(name));

	add_frames(stacks, &leaf, 1);
	add_frames(stacks, stack->frames, stack->depth);
	return finish_stack(stacks, stack->truncated);
}

void stacks_trim_keeping(struct stacks *stacks, const struct stack **const *kept, size_t count)
{
	struct pool old = stacks->stacks;

	if (old.keys.text.size <= STACK_BYTES_KEPT)
		return;
	stacks->stacks = (struct pool){ 0 };
	forget_stacks(stacks);
	for (size_t i = 0; i < count; i++) {
		add_frames(stacks, (*kept[i])->frames, (*kept[i])->depth);
		*kept[i] = finish_stack(stacks, (*kept[i])->truncated);
	}
	pool_free(&old);
}

void stacks_trim(struct stacks *stacks)
{
	stacks_trim_keeping(stacks, NULL, 0);
}
