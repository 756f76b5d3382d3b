/* checkpoint/unwind/unwind.c - the walk; see unwind.h.
 *
 * A tight loop takes the ordinary frames whose rule is cached, and fr_step() each of the others.
 * Both lose track of all registers but sp and fp. In the rare case that a frame needs another (the
 * lazy binder's does), the walk starts again and reads the tables for every frame.
 */
#include "checkpoint/unwind/unwind.h"

#include "checkpoint/unwind/step.h"

/* How many frames fr_unwind_caller() goes through in search of the first one to keep. */
#define SKIPPED_MAX 12

/* Takes frames for as long as nothing is unusual, and stops at one that it has not stored. */
static inline fr_frame *take_cached(struct fr_walker *walker, fr_frame *next, const fr_frame *end,
				    uintptr_t until)
{
	struct fr_registers *registers = &walker->registers;
	uintptr_t pc = registers->pc;
	uintptr_t sp = registers->value[FR_REG_SP], fp = registers->value[FR_REG_FP];
	const struct fr_window window = walker->window;
	struct fr_image image = walker->image;
	const fr_frame *first = next;

	if (!fr_rules_may_keep(&image))
		return next;
	while (next < end && pc != until) {
		uintptr_t address = pc - 1, cfa, return_at;
		fr_rule rule;

		if (__builtin_expect(address - image.start >= image.size, 0)) {
			if (!fr_image_by_hint(address, &image))
				break;
			walker->image = image;
			if (!fr_rules_may_keep(&image))
				break;
		}
		rule = fr_rules_find(&image, address);
		if (__builtin_expect(fr_rule_kind(rule) == FR_RULE_FROM_SP, 1))
			cfa = fr_rule_cfa(rule, sp);
		else if (fr_rule_kind(rule) == FR_RULE_FROM_FP)
			cfa = fr_rule_cfa(rule, fp);
		else
			break;
		return_at = cfa - fr_rule_return_slot(rule);
		if (cfa == sp || return_at == cfa || !fr_window_holds(window, return_at))
			break;
		if (rule & FR_RULE_SAVES_FP) {
			if (!fr_window_holds(window, cfa - fr_rule_fp_slot(rule)))
				break;
			fp = fr_peek(cfa - fr_rule_fp_slot(rule));
		}
		*next++ = fr_image_frame(&image, address);
		pc = fr_strip_return_address(fr_peek(return_at));
		sp = cfa;
	}
	if (next != first) {
		registers->pc = pc;
		registers->value[FR_REG_SP] = sp;
		registers->value[FR_REG_FP] = fp;
		registers->known = FR_SP_AND_FP;
	}
	return next;
}

static fr_frame current_frame(struct fr_walker *walker)
{
	uintptr_t address = fr_walker_address(walker);

	if (address - walker->image.start >= walker->image.size)
		fr_image_find(address, &walker->image);
	return fr_image_frame(&walker->image,
			      walker->image.number ? address : fr_frame_offset(address));
}

/* Stores frames up to, and without, the one that `until` returns to: then the result is
 * FR_STEPPED. With 0, that is a stack which ends in a null return address. */
static enum fr_step take_frames(struct fr_walker *walker, uintptr_t until, struct fr_walk *walk)
{
	const struct fr_registers *registers = &walker->registers;
	fr_frame *next = walk->frames, *end = next + walk->max;
	enum fr_step step = FR_STEPPED;

	while (step == FR_STEPPED) {
		if (!registers->interrupted) {
			if (!walker->thorough && !registers->sp_inexact &&
			    (registers->known & FR_REG_BIT(FR_REG_FP)))
				next = take_cached(walker, next, end, until);
			if (registers->pc == until)
				break;
		}
		/* Nothing can return to the first page, or beyond the address space. */
		if (next == end || (!registers->interrupted &&
				    (registers->pc < FR_PAGE || fr_frame_module(registers->pc)))) {
			step = FR_STUCK;
			break;
		}
		*next++ = current_frame(walker);
		step = fr_step(walker);
	}
	walk->count = (uint32_t)(next - walk->frames);
	walk->truncated = step != FR_STEPPED && step != FR_OUTERMOST;
	return step;
}

/* Field by field, since clearing the registers would be a good part of a short walk's time. */
static void begin(struct fr_walker *walker, struct fr_unwinder *unwinder, bool thorough)
{
	walker->unwinder = unwinder;
	walker->thorough = thorough;
	walker->window = fr_window_open(unwinder, walker->registers.value[FR_REG_SP]);
	if (!fr_image_by_hint(walker->registers.pc, &walker->image))
		walker->image = (struct fr_image){ 0 };
}

void fr_unwind_caller(struct fr_unwinder *unwinder, const void *return_address,
		      struct fr_walk *walk)
{
	uintptr_t first = fr_strip_return_address((uintptr_t)return_address);
	fr_frame skipped[SKIPPED_MAX];
	struct fr_walker walker;
	enum fr_step step;

	for (bool thorough = false;; thorough = true) {
		struct fr_walk inner = { .frames = skipped, .max = SKIPPED_MAX };

		fr_registers_here(&walker.registers);
		begin(&walker, unwinder, thorough);
		if (!walker.window.span) {
			/* On a fiber or a signal stack, at least the page in use can be read. */
			uintptr_t page = walker.registers.value[FR_REG_SP] & ~(FR_PAGE - 1);

			walker.window = fr_window_between(page, page + FR_PAGE);
		}
		step = take_frames(&walker, first, &inner);
		if (step == FR_STEPPED) {
			step = take_frames(&walker, 0, walk);
		} else {
			/* That frame was not found, but its address is worth having. */
			walker.registers.pc = first;
			walker.registers.interrupted = false;
			walk->count = 0;
			walk->truncated = true;
			if (walk->max)
				walk->frames[walk->count++] = current_frame(&walker);
		}
		if (step != FR_REGISTER_UNKNOWN || thorough)
			return;
	}
}

void fr_unwind_context(struct fr_unwinder *unwinder, const void *ucontext, struct fr_walk *walk)
{
	struct fr_walker walker;

	for (bool thorough = false;; thorough = true) {
		fr_registers_from_context(&walker.registers, ucontext);
		begin(&walker, unwinder, thorough);
		if (take_frames(&walker, 0, walk) != FR_REGISTER_UNKNOWN || thorough)
			return;
	}
}
