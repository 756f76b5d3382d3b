/* checkpoint/unwind/step.c - see step.h. */
#include "checkpoint/unwind/step.h"

#include "storage/hook.h"
#include "storage/memory.h"

#define WORD sizeof(uintptr_t)
/* A frame pointer further than this above sp is taken to be some other value. */
#define GUESSED_FRAME_MAX FR_MIB

#define COPY_SIZE (2 * FR_TABLES_VIEW_MIN)

static struct fr_cursor view_copy(const struct fr_tables *tables, uint64_t address, uint64_t size)
{
	struct fr_cursor cursor = fr_tables_view_memory(tables, address, FR_MIN(size, COPY_SIZE));

	cursor.at = tables->source;
	if (cursor.failed || !fr_copy(tables->source, address, cursor.left))
		return (struct fr_cursor){ .at = tables->source, .failed = true };
	return cursor;
}

/* `room` has COPY_SIZE bytes, if the image is fleeting. */
static struct fr_tables tables_of(const struct fr_image *image, void *room)
{
	const struct fr_module_record *record = &fr_module_records[image->number];

	return (struct fr_tables){
		.view = image->fleeting ? view_copy : fr_tables_view_memory,
		.source = room,
		.hdr = record->eh_frame_hdr ? image->bias + record->eh_frame_hdr : 0,
		.start = image->bias + record->tables_start,
		.end = image->bias + record->tables_end,
	};
}

static enum fr_step arrive(struct fr_registers *registers, uintptr_t pc, uintptr_t sp)
{
	registers->pc = fr_strip_return_address(pc);
	registers->value[FR_REG_SP] = sp;
	registers->interrupted = registers->bad_jump = registers->sp_inexact = false;
	return FR_STEPPED;
}

static enum fr_step step_by_rule(struct fr_walker *walker, fr_rule rule)
{
	struct fr_registers *registers = &walker->registers;
	unsigned base = fr_rule_kind(rule) == FR_RULE_FROM_SP ? FR_REG_SP : FR_REG_FP;
	uintptr_t cfa, pc = 0;

	if (fr_register_get(registers, base, &cfa) != FR_STEPPED)
		return FR_STUCK;
	cfa = fr_rule_cfa(rule, cfa);
	/* Only a function that has called nothing can do without any stack. */
	if (cfa == registers->value[FR_REG_SP] && !registers->interrupted)
		return FR_STUCK;
	if (!fr_rule_return_slot(rule)) {
		if (fr_register_get(registers, FR_REG_RETURN, &pc) != FR_STEPPED)
			return FR_STUCK;
	} else if (!fr_window_read(&walker->window, cfa - fr_rule_return_slot(rule), &pc)) {
		return FR_UNREADABLE;
	}
	registers->known &= FR_SP_AND_FP;
	if (rule & FR_RULE_SAVES_FP) {
		registers->known = FR_REG_BIT(FR_REG_SP);
		if (fr_window_read(&walker->window, cfa - fr_rule_fp_slot(rule),
				   &registers->value[FR_REG_FP]))
			registers->known = FR_SP_AND_FP;
	}
	return arrive(registers, pc, cfa);
}

static enum fr_step step_over_signal(struct fr_walker *walker)
{
	struct fr_registers *registers = &walker->registers;
	uintptr_t context = registers->value[FR_REG_SP] + FR_SIGNAL_CONTEXT_OFFSET, word;

	if (context % WORD || !fr_window_read(&walker->window, context, &word) ||
	    !fr_window_read(&walker->window, context + FR_CONTEXT_BYTES - WORD, &word) ||
	    !fr_window_holds(walker->window, context) ||
	    !fr_window_holds(walker->window, context + FR_CONTEXT_BYTES - WORD))
		return FR_UNREADABLE;
	fr_registers_from_context(registers, (const ucontext_t *)context);
	walker->wary = true;
	/* The handler may have run on an alternate stack. */
	if (!fr_window_holds(walker->window, registers->value[FR_REG_SP]))
		walker->window = fr_window_open(walker->unwinder, registers->value[FR_REG_SP]);
	return FR_STEPPED;
}

/* Leaves code that has pushed `depth` bytes since it was called, and changed nothing else. */
static enum fr_step step_frameless(struct fr_walker *walker, uintptr_t depth)
{
	struct fr_registers *registers = &walker->registers;
	uintptr_t sp = registers->value[FR_REG_SP] + depth, pc;

	registers->known &= FR_CALLEE_SAVED | FR_REG_BIT(FR_REG_SP);
	if (FR_HAS_LINK_REGISTER)
		return arrive(registers, registers->value[FR_REG_RETURN], sp);
	if (!fr_window_read(&walker->window, sp, &pc))
		return FR_UNREADABLE;
	return arrive(registers, pc, sp + WORD);
}

static enum fr_step step_by_frame_pointer(struct fr_walker *walker)
{
	struct fr_registers *registers = &walker->registers;
	uintptr_t fp, pc;

	if (fr_register_get(registers, FR_REG_FP, &fp) != FR_STEPPED || fp % WORD ||
	    fp - registers->value[FR_REG_SP] > GUESSED_FRAME_MAX ||
	    !fr_window_read(&walker->window, fp + WORD, &pc) || !pc ||
	    !fr_window_read(&walker->window, fp, &registers->value[FR_REG_FP]))
		return FR_NO_RULE;
	registers->known = FR_SP_AND_FP;
	arrive(registers, pc, fp + 2 * WORD);
	/* AArch64 lets a function put that pair of words anywhere in its frame. */
	registers->sp_inexact = FR_HAS_LINK_REGISTER;
	return FR_STEPPED;
}

/* AArch64's trampoline has no table, and under an emulator no module either. Its frame pointer
 * lies beyond the whole context, which spares most other frames a look at their code. */
static bool is_bare_trampoline(const struct fr_registers *registers)
{
	return FR_HAS_LINK_REGISTER && !registers->sp_inexact &&
	       registers->value[FR_REG_FP] - registers->value[FR_REG_SP] >= FR_PAGE &&
	       fr_is_signal_trampoline(registers->pc);
}

static enum fr_step step_without_table(struct fr_walker *walker)
{
	const struct fr_registers *registers = &walker->registers;

	walker->wary = true;
	if (is_bare_trampoline(registers))
		return step_over_signal(walker);
	if (registers->interrupted) {
		int depth = registers->bad_jump ? 0 : fr_frameless_depth(registers->pc);

		if (depth >= 0)
			return step_frameless(walker, (uintptr_t)depth);
		if (!fr_readable(registers->pc, 1))
			return step_frameless(walker, 0);
	}
	return step_by_frame_pointer(walker);
}

/* Another module may have taken its place while its tables were read. */
static bool is_still_there(const struct fr_image *image)
{
	struct fr_image now = *image;

	if (image->fleeting)
		fr_image_find_warily(image->start, &now);
	return now.number == image->number;
}

/* Not inlined, so that its large frame is not on the stack while a module is looked up. */
__attribute__((noinline)) static enum fr_step step_by_table(struct fr_walker *walker, bool keep)
{
	struct fr_registers *registers = &walker->registers;
	uint8_t room[COPY_SIZE];
	struct fr_tables tables = tables_of(&walker->image, room);
	uintptr_t address = fr_walker_address(walker);
	struct fr_fde fde;
	struct fr_row row;
	bool found = fr_fde_find(&tables, address, &fde);
	fr_rule rule;

	FR_HOOK("unwind-table");
	if (!registers->interrupted && walker->image.number && (!found || fde.signal_frame) &&
	    fr_is_signal_trampoline(registers->pc))
		rule = FR_RULE_SIGNAL;
	else if (found && fr_row_find(&tables, &fde, address, &row))
		rule = fr_rule_from_row(&fde, &row);
	else
		rule = FR_RULE_NO_TABLE;
	if (keep && is_still_there(&walker->image))
		fr_rules_keep(&walker->image, address, rule);
	if (fr_rule_kind(rule) == FR_RULE_SIGNAL)
		return step_over_signal(walker);
	if (fr_rule_kind(rule) == FR_RULE_NO_TABLE)
		return step_without_table(walker);
	return fr_row_step(&tables, &fde, &row, &walker->window, registers);
}

enum fr_step fr_step(struct fr_walker *walker)
{
	fr_rule rule;

	if (walker->registers.pc == fr_fiber_exit)
		return FR_OUTERMOST;
	if (!walker->image.number)
		return step_without_table(walker);
	if (!walker->image.certain)
		return step_by_table(walker, false);
	rule = fr_rules_find(&walker->image, fr_walker_address(walker));
	switch (fr_rule_kind(rule)) {
	case FR_RULE_FROM_SP:
	case FR_RULE_FROM_FP:
		if (walker->thorough || walker->registers.sp_inexact)
			return step_by_table(walker, false);
		return step_by_rule(walker, rule);
	case FR_RULE_OUTERMOST:
		return FR_OUTERMOST;
	case FR_RULE_SIGNAL:
		return step_over_signal(walker);
	case FR_RULE_NO_TABLE:
		return step_without_table(walker);
	default:
		return step_by_table(walker, fr_rule_kind(rule) == FR_RULE_MISSING);
	}
}

void fr_walker_locate(struct fr_walker *walker)
{
	uintptr_t address = fr_walker_address(walker);

	if (address - walker->image.start < walker->image.size)
		return;
	if (!walker->wary)
		fr_image_find(address, &walker->image);
	else if (address - walker->running.start < walker->running.size)
		walker->image = walker->running;
	else
		fr_image_find_warily(address, &walker->image);
}

bool fr_walker_has_table(struct fr_walker *walker)
{
	uint8_t room[COPY_SIZE];
	struct fr_tables tables = tables_of(&walker->image, room);
	struct fr_fde fde;

	return fr_fde_find(&tables, fr_walker_address(walker), &fde);
}

uintptr_t fr_unwind_function_start(uintptr_t pc)
{
	struct fr_tables tables;
	struct fr_image image;
	struct fr_fde fde;

	fr_image_find(pc, &image);
	tables = tables_of(&image, NULL);
	return fr_fde_find(&tables, pc, &fde) ? fde.start : 0;
}
