/* checkpoint/unwind/unwind.c - the walk; see unwind.h.
 *
 * A tight loop takes the ordinary frames whose rule is cached, and fr_step() each of the others.
 * Both lose track of all registers but sp and fp. In the rare case that a frame needs another (the
 * lazy binder's does), the walk starts again and reads the tables for every frame.
 */
#include "checkpoint/unwind/unwind.h"

#include "checkpoint/unwind/step.h"
#include "checkpoint/unwind/trail.h"
#include "storage/compiler.h"
#include "storage/memory.h"

/* How many frames fr_unwind_caller() goes through in search of the first one to keep. */
#define SKIPPED_MAX 12
#define DEEP 8192
/* Among how many of the innermost frames a rescue looks for the fault, and how far it searches. */
#define RESCUE_FRAMES 4
#define RESCUE_WORDS 64
/* The registers that a function must keep for its caller. */
#define PUSHED_MAX 6

/* What the tight loop keeps in registers. */
struct position {
	uintptr_t pc, sp, fp;
	struct fr_image image;
};

/* Notes the words that a walk depends on, for a trail. */
struct tracer {
	struct fr_trail_word *next;
	const struct fr_trail_word *end;
	uintptr_t sp;	   /* at the start */
	uintptr_t fp_from; /* where the frame pointer was read; 0 once that is noted */
};

FR_INLINE void trace(struct tracer *tracer, uintptr_t address)
{
	if (tracer->next < tracer->end && address - tracer->sp <= UINT32_MAX)
		*tracer->next++ = (struct fr_trail_word){ fr_peek(address),
							  (uint32_t)(address - tracer->sp) };
	else
		tracer->end = tracer->next;
}

/* Finds the rule for a return address, if that takes no more than the caches. */
FR_INLINE fr_rule cached_rule(struct position *at)
{
	uintptr_t address = at->pc - 1;

	if (FR_UNLIKELY(address - at->image.start >= at->image.size) &&
	    !fr_image_by_hint(address, &at->image))
		return FR_RULE_MISSING;
	return fr_rules_find(&at->image, address);
}

/* Moves to the caller, unless anything is unusual. `tracer` may be NULL. */
FR_INLINE bool follow(struct position *at, fr_rule rule, struct fr_window window,
		      struct tracer *tracer)
{
	uintptr_t cfa = fr_rule_cfa(rule, at->sp), return_at;

	if (FR_UNLIKELY(fr_rule_kind(rule) != FR_RULE_FROM_SP)) {
		if (fr_rule_kind(rule) != FR_RULE_FROM_FP)
			return false;
		cfa = fr_rule_cfa(rule, at->fp);
		/* Only now, since in most code that register holds ordinary data. */
		if (tracer && tracer->fp_from) {
			trace(tracer, tracer->fp_from);
			tracer->fp_from = 0;
		}
	}
	return_at = cfa - fr_rule_return_slot(rule);
	if (FR_UNLIKELY(cfa == at->sp || return_at == cfa || !fr_window_holds(window, return_at)))
		return false;
	if (rule & FR_RULE_SAVES_FP) {
		if (FR_UNLIKELY(!fr_window_holds(window, cfa - fr_rule_fp_slot(rule))))
			return false;
		at->fp = fr_peek(cfa - fr_rule_fp_slot(rule));
		if (tracer)
			tracer->fp_from = cfa - fr_rule_fp_slot(rule);
	}
	if (tracer)
		trace(tracer, return_at);
	at->pc = fr_strip_return_address(fr_peek(return_at));
	at->sp = cfa;
	return true;
}

/* Stores frames until it has stored the outermost, which it reports, or stands at one that it
 * cannot take. */
FR_INLINE bool take_cached(struct position *at, struct fr_window window, struct fr_walk *walk,
			   struct tracer *tracer)
{
	fr_frame *next = walk->frames + walk->count;
	const fr_frame *end = walk->frames + walk->max;
	fr_rule rule = FR_RULE_MISSING;

	for (; next < end; next++) {
		rule = cached_rule(at);
		*next = fr_image_frame(&at->image, at->pc - 1);
		if (!follow(at, rule, window, tracer))
			break;
	}
	walk->count = (uint32_t)(next - walk->frames) + (rule == FR_RULE_OUTERMOST);
	return rule == FR_RULE_OUTERMOST;
}

FR_INLINE bool leave_walker(const struct fr_walker *walker, struct position *at)
{
	const struct fr_registers *registers = &walker->registers;

	at->pc = registers->pc;
	at->sp = registers->value[FR_REG_SP];
	at->fp = registers->value[FR_REG_FP];
	at->image = walker->image.certain ? walker->image : (struct fr_image){ 0 };
	return !walker->thorough && !registers->interrupted && !registers->sp_inexact &&
	       (registers->known & FR_REG_BIT(FR_REG_FP));
}

FR_INLINE void return_to_walker(struct fr_walker *walker, const struct position *at)
{
	struct fr_registers *registers = &walker->registers;

	if (at->sp == registers->value[FR_REG_SP])
		return;
	registers->pc = at->pc;
	registers->value[FR_REG_SP] = at->sp;
	registers->value[FR_REG_FP] = at->fp;
	registers->known = FR_SP_AND_FP;
}

static fr_frame current_frame(struct fr_walker *walker)
{
	uintptr_t address = fr_walker_address(walker);

	fr_walker_locate(walker);
	return fr_image_frame(&walker->image,
			      walker->image.number ? address : fr_frame_offset(address));
}

/* Adds the frames from the walker's outwards. */
static enum fr_step take_frames(struct fr_walker *walker, struct fr_walk *walk)
{
	const struct fr_registers *registers = &walker->registers;
	enum fr_step step = FR_STEPPED;
	struct position at;

	while (step == FR_STEPPED) {
		if (leave_walker(walker, &at)) {
			if (take_cached(&at, walker->window, walk, NULL))
				return FR_OUTERMOST;
			return_to_walker(walker, &at);
		}
		/* Fiber libraries end a stack with a null return address. */
		if (!registers->interrupted && !registers->pc)
			return FR_OUTERMOST;
		if (!registers->interrupted &&
		    (registers->pc < FR_PAGE || registers->pc >> FR_FRAME_OFFSET_BITS))
			return FR_BAD_RETURN;
		if (walk->count == walk->max)
			return FR_TOO_DEEP;
		walk->frames[walk->count++] = current_frame(walker);
		step = fr_step(walker);
	}
	return step;
}

/* Goes outwards to the frame that `first` returns to. FR_STEPPED if it is there. */
static enum fr_step skip_frames(struct fr_walker *walker, uintptr_t first)
{
	enum fr_step step = FR_STEPPED;

	for (int skipped = 0; step == FR_STEPPED && walker->registers.pc != first; skipped++) {
		current_frame(walker);
		step = skipped < SKIPPED_MAX ? fr_step(walker) : FR_BAD_RETURN;
	}
	return step == FR_OUTERMOST ? FR_BAD_RETURN : step;
}

/* Field by field, since clearing the registers would be a good part of a short walk's time. */
FR_INLINE void begin(struct fr_walker *walker, struct fr_unwinder *unwinder, bool thorough)
{
	walker->unwinder = unwinder;
	walker->thorough = thorough;
	walker->window = fr_window_open(unwinder, walker->registers.value[FR_REG_SP]);
	walker->image = walker->running = (struct fr_image){ 0 };
	walker->wary = false;
}

static enum fr_cut cut_by(enum fr_step step)
{
	static const uint8_t cuts[] = {
		[FR_OUTERMOST] = FR_WHOLE,
		[FR_STUCK] = FR_CUT_BAD_TABLE,
		[FR_UNREADABLE] = FR_CUT_UNREADABLE,
		[FR_NO_RULE] = FR_CUT_NO_TABLE,
		[FR_BAD_RETURN] = FR_CUT_BAD_RETURN,
		[FR_TOO_DEEP] = FR_CUT_TOO_DEEP,
		[FR_REGISTER_UNKNOWN] = FR_CUT_BAD_TABLE,
	};

	return cuts[step];
}

/* The rest of a walk from a call, once the tight loop has given up. */
static enum fr_step finish(struct fr_walker *walker, uintptr_t first, struct fr_walk *walk)
{
	enum fr_step step;

	if (!walker->window.span) {
		/* On a fiber or a signal stack, at least the page in use can be read. */
		uintptr_t page = walker->registers.value[FR_REG_SP] & ~(FR_PAGE - 1);

		walker->window = fr_window_between(page, page + FR_PAGE);
	}
	step = walk->count ? FR_STEPPED : skip_frames(walker, first);
	if (step == FR_STEPPED)
		return take_frames(walker, walk);
	/* That frame was not found, but its address is worth having. */
	walker->registers.pc = first;
	walker->registers.interrupted = false;
	if (walk->max)
		walk->frames[walk->count++] = current_frame(walker);
	return step;
}

/* The walker holds the registers of the function that this is inlined into. True if the tight loop
 * took every frame. */
FR_INLINE bool walk_from_here(struct fr_walker *walker, struct fr_unwinder *unwinder,
			      uintptr_t first, struct fr_walk *walk, struct tracer *tracer)
{
	struct position at;
	enum fr_step step;

	walk->count = 0;
	walk->truncated = FR_WHOLE;
	begin(walker, unwinder, false);
	leave_walker(walker, &at);
	for (int skipped = 0; skipped < SKIPPED_MAX && at.pc != first; skipped++)
		if (!follow(&at, cached_rule(&at), walker->window, tracer))
			break;
	if (at.pc == first) {
		if (take_cached(&at, walker->window, walk, tracer))
			return true;
		return_to_walker(walker, &at);
	}
	step = finish(walker, first, walk);
	if (step == FR_REGISTER_UNKNOWN) {
		walk->count = 0;
		fr_registers_here(&walker->registers);
		begin(walker, unwinder, true);
		step = finish(walker, first, walk);
	}
	walk->truncated = cut_by(step);
	return false;
}

void fr_unwind_caller(struct fr_unwinder *unwinder, const void *return_address,
		      struct fr_walk *walk)
{
	struct fr_walker walker;

	fr_registers_here(&walker.registers);
	walk_from_here(&walker, unwinder, fr_strip_return_address((uintptr_t)return_address), walk,
		       NULL);
}

uint32_t *fr_unwind_or_recall(struct fr_unwinder *unwinder, struct fr_trails *trails,
			      const void *return_address, struct fr_walk *walk)
{
	uintptr_t first = fr_strip_return_address((uintptr_t)return_address), sp;
	struct fr_walker walker;
	struct fr_trail *trail;
	struct tracer tracer;
	uint16_t *slot;

	fr_registers_here(&walker.registers);
	sp = walker.registers.value[FR_REG_SP];
	trail = fr_trail_find(trails, sp, first, &slot);
	if (trail)
		return &trail->note;
	trail = slot ? fr_trail_next(trails) : NULL;
	if (!trail) {
		walk_from_here(&walker, unwinder, first, walk, NULL);
		return NULL;
	}
	/* The frame pointer that the walk starts with lies in this frame, like any saved one. */
	tracer = (struct tracer){ trail->words, trail->words + fr_trail_room(trails), sp,
				  (uintptr_t)&walker.registers.value[FR_REG_FP] };
	if (!walk_from_here(&walker, unwinder, first, walk, &tracer) || tracer.next == tracer.end)
		return NULL;
	*trail = (struct fr_trail){ sp, first, 0, (uint32_t)(tracer.next - trail->words) };
	fr_trail_keep(trails, slot);
	return &trail->note;
}

static void begin_at_signal(struct fr_walker *walker, struct fr_unwinder *unwinder,
			    const void *ucontext, bool thorough, struct fr_walk *walk)
{
	walk->count = 0;
	fr_registers_from_context(&walker->registers, ucontext);
	begin(walker, unwinder, thorough);
	fr_walker_locate(walker);
	walker->running = walker->image;
	walker->wary = true;
}

static enum fr_step walk_from_signal(struct fr_walker *walker, struct fr_unwinder *unwinder,
				     const void *ucontext, struct fr_walk *walk)
{
	enum fr_step step = FR_REGISTER_UNKNOWN;

	for (int attempt = 0; attempt < 2 && step == FR_REGISTER_UNKNOWN; attempt++) {
		begin_at_signal(walker, unwinder, ucontext, attempt > 0, walk);
		step = take_frames(walker, walk);
	}
	return step;
}

static bool is_return_address(struct fr_walker *walker)
{
	fr_walker_locate(walker);
	return walker->image.number && fr_walker_has_table(walker) &&
	       fr_follows_call(walker->registers.pc);
}

/* Takes the frames that are beyond doubt. True if that ends early and in a module, at code that has
 * no table or a wrong one. Generated code is left alone: skipping its frames would mislead. */
static bool take_sure_frames(struct fr_walker *walker, struct fr_walk *walk)
{
	while (walker->image.number && walk->count < FR_MIN(walk->max, RESCUE_FRAMES)) {
		walk->frames[walk->count++] = current_frame(walker);
		if (!fr_walker_has_table(walker) || fr_step(walker) != FR_STEPPED)
			return true;
		if (!walker->registers.interrupted && !fr_follows_call(walker->registers.pc) &&
		    !fr_is_signal_trampoline(walker->registers.pc))
			return true;
		fr_walker_locate(walker);
	}
	return false;
}

/* Takes the word below sp for a return address. FR_BAD_RETURN if it is none; FR_STUCK if it is, but
 * the walk from there fails. */
static enum fr_step try_caller(struct fr_walker *walker, struct fr_window window, uintptr_t sp,
			       uintptr_t fp, struct fr_walk *walk)
{
	struct fr_registers *registers = &walker->registers;
	uint32_t sure = walk->count;
	enum fr_step step;

	walker->window = window;
	registers->value[FR_REG_SP] = sp;
	registers->value[FR_REG_FP] = fp;
	registers->known = FR_SP_AND_FP;
	registers->interrupted = registers->bad_jump = false;
	if (!fr_window_read(&walker->window, sp - sizeof(sp), &registers->pc) ||
	    !is_return_address(walker))
		return FR_BAD_RETURN;
	step = take_frames(walker, walk);
	/* Any word may be zero, so the end of a fiber proves nothing here. */
	if (step == FR_TOO_DEEP || (step == FR_OUTERMOST && registers->pc))
		return step;
	walk->count = sure;
	return FR_STUCK;
}

/* Searches the stack for a return address from which the rest of the walk succeeds. That gets out
 * of the start-up code of a library, of assembly without a table, and of libgcc while it overwrites
 * its own return address with an exception's handler. */
static enum fr_step search_for_caller(struct fr_walker *walker, struct fr_walk *walk)
{
	const uintptr_t bottom = walker->registers.value[FR_REG_SP], word = sizeof(bottom);
	uintptr_t fp = walker->registers.value[FR_REG_FP], pushed;
	struct fr_window window = walker->window;

	for (uintptr_t i = 1;
	     i <= RESCUE_WORDS && fr_window_read(&window, bottom + (i - 1) * word, &pushed); i++) {
		uintptr_t sp = bottom + i * word;
		enum fr_step step = try_caller(walker, window, sp, fp, walk);

		/* The code may have pushed its caller's frame pointer, and used the register. */
		for (uintptr_t back = 2; step == FR_STUCK && back <= FR_MIN(i, 1 + PUSHED_MAX);
		     back++)
			if (fr_window_read(&window, sp - back * word, &pushed) && pushed > sp &&
			    fr_window_holds(window, pushed))
				step = try_caller(walker, window, sp, pushed, walk);
		if (step == FR_OUTERMOST || step == FR_TOO_DEEP)
			return step;
	}
	return FR_STUCK;
}

void fr_unwind_context(struct fr_unwinder *unwinder, const void *ucontext, struct fr_walk *walk)
{
	struct fr_walker walker;
	enum fr_step step = walk_from_signal(&walker, unwinder, ucontext, walk);

	/* With a link register, where a return address lies does not tell where its frame is. */
	if (!FR_HAS_LINK_REGISTER && step != FR_TOO_DEEP &&
	    (step != FR_OUTERMOST || (!walker.registers.pc && walk->count <= RESCUE_FRAMES))) {
		uint32_t count = walk->count;
		enum fr_step second;

		/* Up to the search, this stores the same frames again. */
		begin_at_signal(&walker, unwinder, ucontext, false, walk);
		if (!take_sure_frames(&walker, walk))
			walk->count = count;
		else if ((second = search_for_caller(&walker, walk)) != FR_STUCK)
			step = second;
		else
			step = walk_from_signal(&walker, unwinder, ucontext, walk);
	}
	walk->truncated = cut_by(step);
}

/* As fr_unwind_returns_to(); NULL stands for any signal trampoline. */
static int search_stack(const void *from, const void *wanted)
{
	struct fr_walk walk = { fr_pages_alloc(DEEP * sizeof(fr_frame)), DEEP, 0,
				FR_CUT_UNEXPLAINED };
	bool found = false;

	if (walk.frames)
		fr_unwind_caller(&(struct fr_unwinder){ 0 }, from, &walk);
	for (uint32_t i = 0; i < walk.count && !found; i++) {
		uintptr_t address = fr_frame_address(walk.frames[i]) + 1;

		found = wanted ? address == fr_strip_return_address((uintptr_t)wanted)
			       : fr_is_signal_trampoline(address);
	}
	fr_pages_free(walk.frames, DEEP * sizeof(fr_frame));
	return found ? 1 : walk.truncated ? -1 : 0;
}

__attribute__((noinline)) bool fr_unwind_in_signal_handler(void)
{
	return search_stack(__builtin_return_address(0), NULL) > 0;
}

__attribute__((noinline)) int fr_unwind_returns_to(const void *return_address)
{
	return search_stack(__builtin_return_address(0), return_address);
}
