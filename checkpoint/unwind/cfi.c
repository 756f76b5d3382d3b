/* checkpoint/unwind/cfi.c - see cfi.h. The instructions are those of DWARF 5, section 6.4. */
#include "checkpoint/unwind/cfi.h"

#include "checkpoint/unwind/expression.h"
#include "storage/memory.h"

/* Compilers remember one row at a time; hand-written code seldom more. */
#define REMEMBERED_MAX 3

enum {
	CFA_NOP = 0x00,
	CFA_SET_LOC = 0x01,
	CFA_ADVANCE_LOC1 = 0x02,
	CFA_ADVANCE_LOC2 = 0x03,
	CFA_ADVANCE_LOC4 = 0x04,
	CFA_OFFSET_EXTENDED = 0x05,
	CFA_RESTORE_EXTENDED = 0x06,
	CFA_UNDEFINED = 0x07,
	CFA_SAME_VALUE = 0x08,
	CFA_REGISTER = 0x09,
	CFA_REMEMBER_STATE = 0x0a,
	CFA_RESTORE_STATE = 0x0b,
	CFA_DEF_CFA = 0x0c,
	CFA_DEF_CFA_REGISTER = 0x0d,
	CFA_DEF_CFA_OFFSET = 0x0e,
	CFA_DEF_CFA_EXPRESSION = 0x0f,
	CFA_EXPRESSION = 0x10,
	CFA_OFFSET_EXTENDED_SF = 0x11,
	CFA_DEF_CFA_SF = 0x12,
	CFA_DEF_CFA_OFFSET_SF = 0x13,
	CFA_VAL_OFFSET = 0x14,
	CFA_VAL_OFFSET_SF = 0x15,
	CFA_VAL_EXPRESSION = 0x16,
	CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
	CFA_NEGATE_RA_STATE = 0x2d,
	CFA_GNU_ARGS_SIZE = 0x2e,
	/* These three hold an operand in their low six bits. */
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

struct machine {
	const struct fr_tables *tables;
	const struct fr_fde *fde;
	struct fr_cursor code;
	uint64_t location;
	struct fr_row *row;
	struct fr_row initial, remembered[REMEMBERED_MAX];
	unsigned depth;
	int32_t cfa_offset; /* Outlasts an expression, for a later DW_CFA_def_cfa_register. */
};

static int32_t narrow(struct machine *machine, uint64_t value)
{
	machine->code.failed |= (int64_t)value != (int32_t)value;
	return (int32_t)value;
}

static void set_rule(struct machine *machine, uint64_t number, enum fr_how how, uint64_t operand)
{
	uint64_t column = number - FR_FIRST_COLUMN;

	if (column >= FR_COLUMNS)
		return;
	machine->row->how[column] = (uint8_t)how;
	machine->row->operand[column] = narrow(machine, operand);
}

static void restore_rule(struct machine *machine, uint64_t number)
{
	uint64_t column = number - FR_FIRST_COLUMN;

	if (column >= FR_COLUMNS)
		return;
	machine->row->how[column] = machine->initial.how[column];
	machine->row->operand[column] = machine->initial.operand[column];
}

static void set_cfa_register(struct machine *machine, uint64_t number)
{
	machine->code.failed |= number >= FR_REGISTERS;
	if (machine->row->cfa_register == FR_CFA_EXPRESSION)
		machine->row->cfa_operand = machine->cfa_offset;
	machine->row->cfa_register = (uint8_t)number;
}

static void set_cfa_offset(struct machine *machine, uint64_t offset)
{
	machine->cfa_offset = narrow(machine, offset);
	if (machine->row->cfa_register != FR_CFA_EXPRESSION)
		machine->row->cfa_operand = machine->cfa_offset;
}

static uint64_t skip_expression(struct machine *machine)
{
	uint64_t operand = machine->code.address - machine->tables->hdr;

	fr_cursor_skip(&machine->code, fr_cursor_uleb(&machine->code));
	return operand;
}

/* The instructions whose first operand is the register that they give a rule to. */
static void run_register_instruction(struct machine *machine, uint8_t op)
{
	struct fr_cursor *code = &machine->code;
	uint64_t number = fr_cursor_uleb(code), scale = machine->fde->data_align;

	switch (op) {
	case CFA_OFFSET_EXTENDED:
		set_rule(machine, number, FR_AT_OFFSET, fr_cursor_uleb(code) * scale);
		break;
	case CFA_OFFSET_EXTENDED_SF:
		set_rule(machine, number, FR_AT_OFFSET, fr_cursor_sleb(code) * scale);
		break;
	case CFA_VAL_OFFSET:
		set_rule(machine, number, FR_IS_OFFSET, fr_cursor_uleb(code) * scale);
		break;
	case CFA_VAL_OFFSET_SF:
		set_rule(machine, number, FR_IS_OFFSET, fr_cursor_sleb(code) * scale);
		break;
	case CFA_RESTORE_EXTENDED:
		restore_rule(machine, number);
		break;
	case CFA_UNDEFINED:
		set_rule(machine, number, FR_UNDEFINED, 0);
		break;
	case CFA_SAME_VALUE:
		set_rule(machine, number, FR_SAME, 0);
		break;
	case CFA_REGISTER:
		set_rule(machine, number, FR_IN_REGISTER, fr_cursor_uleb(code));
		break;
	case CFA_EXPRESSION:
		set_rule(machine, number, FR_AT_EXPRESSION, skip_expression(machine));
		break;
	case CFA_VAL_EXPRESSION:
		set_rule(machine, number, FR_IS_EXPRESSION, skip_expression(machine));
		break;
	default:
		code->failed = true;
	}
}

static void run_instruction(struct machine *machine)
{
	const struct fr_fde *fde = machine->fde;
	struct fr_cursor *code = &machine->code;
	uint8_t op = fr_cursor_byte(code), low = op & 0x3f;

	switch (op == low ? op : op - low) {
	case CFA_ADVANCE_LOC:
		machine->location += low * fde->code_align;
		break;
	case CFA_ADVANCE_LOC1:
	case CFA_ADVANCE_LOC2:
	case CFA_ADVANCE_LOC4:
		machine->location +=
			fr_cursor_unsigned(code, 1u << (op - CFA_ADVANCE_LOC1)) * fde->code_align;
		break;
	case CFA_SET_LOC:
		machine->location = fr_cursor_pointer(code, fde->pointer_encoding);
		break;
	case CFA_OFFSET:
		set_rule(machine, low, FR_AT_OFFSET, fr_cursor_uleb(code) * fde->data_align);
		break;
	case CFA_RESTORE:
		restore_rule(machine, low);
		break;
	case CFA_REMEMBER_STATE:
		code->failed |= machine->depth == REMEMBERED_MAX;
		if (!code->failed)
			machine->remembered[machine->depth++] = *machine->row;
		break;
	case CFA_RESTORE_STATE:
		code->failed |= !machine->depth;
		if (!code->failed)
			*machine->row = machine->remembered[--machine->depth];
		break;
	case CFA_DEF_CFA:
		set_cfa_register(machine, fr_cursor_uleb(code));
		set_cfa_offset(machine, fr_cursor_uleb(code));
		break;
	case CFA_DEF_CFA_SF:
		set_cfa_register(machine, fr_cursor_uleb(code));
		set_cfa_offset(machine, fr_cursor_sleb(code) * fde->data_align);
		break;
	case CFA_DEF_CFA_REGISTER:
		set_cfa_register(machine, fr_cursor_uleb(code));
		break;
	case CFA_DEF_CFA_OFFSET:
		set_cfa_offset(machine, fr_cursor_uleb(code));
		break;
	case CFA_DEF_CFA_OFFSET_SF:
		set_cfa_offset(machine, fr_cursor_sleb(code) * fde->data_align);
		break;
	case CFA_DEF_CFA_EXPRESSION:
		machine->row->cfa_register = FR_CFA_EXPRESSION;
		machine->row->cfa_operand = narrow(machine, skip_expression(machine));
		break;
	case CFA_GNU_ARGS_SIZE:
		fr_cursor_uleb(code);
		break;
	case CFA_NOP:
	case CFA_NEGATE_RA_STATE: /* Every return address is stripped, signed or not. */
	case CFA_NEGATE_RA_STATE_WITH_PC:
		break;
	default:
		run_register_instruction(machine, op);
	}
}

static bool run(struct machine *machine, struct fr_span program, uintptr_t address)
{
	const struct fr_tables *tables = machine->tables;
	struct fr_cursor *code = &machine->code;
	uint64_t end = program.address + program.size;

	*code = (struct fr_cursor){ .address = program.address };
	while (code->address < end && !code->failed && machine->location <= address) {
		if (code->left < FR_MIN(end - code->address, FR_TABLES_VIEW_MIN))
			*code = tables->view(tables, code->address, end - code->address);
		run_instruction(machine);
	}
	return !code->failed;
}

bool fr_row_find(const struct fr_tables *tables, const struct fr_fde *fde, uintptr_t address,
		 struct fr_row *out)
{
	struct machine machine = {
		.tables = tables, .fde = fde, .location = fde->start, .row = out
	};

	*out = (struct fr_row){ .cfa_register = FR_REG_SP };
	if (!run(&machine, fde->common_program, address))
		return false;
	machine.initial = *out;
	return run(&machine, fde->program, address);
}

struct frame {
	const struct fr_tables *tables;
	const struct fr_row *row;
	const struct fr_registers *registers;
	struct fr_window *window;
	uintptr_t cfa;
};

static enum fr_step evaluate(const struct frame *frame, int32_t operand, const uintptr_t *pushed,
			     uintptr_t *out)
{
	struct fr_cursor code = frame->tables->view(
		frame->tables, frame->tables->hdr + (uint64_t)operand, UINT64_MAX);
	uint64_t size = fr_cursor_uleb(&code);

	if (code.failed || size > code.left)
		return FR_STUCK;
	code.left = size;
	return fr_expression_evaluate(code, frame->registers, frame->window, pushed, out);
}

static enum fr_step find_cfa(struct frame *frame)
{
	const struct fr_row *row = frame->row;
	const size_t fp = FR_REG_FP - FR_FIRST_COLUMN;
	uintptr_t offset = (uintptr_t)row->cfa_operand;
	uint64_t base = row->cfa_register;
	enum fr_step step;

	if (base == FR_CFA_EXPRESSION)
		return evaluate(frame, row->cfa_operand, NULL, &frame->cfa);
	/* With sp in doubt, go by the frame pointer: it points at where the last one is saved. */
	if (base == FR_REG_SP && frame->registers->sp_inexact) {
		if (row->how[fp] != FR_AT_OFFSET)
			return FR_STUCK;
		base = FR_REG_FP;
		offset = -(uintptr_t)row->operand[fp];
	}
	step = fr_register_get(frame->registers, base, &frame->cfa);
	frame->cfa += offset;
	return step;
}

static enum fr_step recover(const struct frame *frame, uint64_t number, uintptr_t *out)
{
	enum fr_how how = fr_row_how(frame->row, number);
	int32_t operand = how == FR_SAME ? 0 : frame->row->operand[number - FR_FIRST_COLUMN];
	enum fr_step step = FR_STEPPED;

	switch (how) {
	case FR_SAME:
		return fr_register_get(frame->registers, number, out);
	case FR_IN_REGISTER:
		return fr_register_get(frame->registers, (uint64_t)operand, out);
	case FR_AT_OFFSET:
	case FR_IS_OFFSET:
		*out = frame->cfa + (uintptr_t)operand;
		break;
	case FR_AT_EXPRESSION:
	case FR_IS_EXPRESSION:
		step = evaluate(frame, operand, &frame->cfa, out);
		break;
	default:
		return FR_STUCK;
	}
	if (step == FR_STEPPED && (how == FR_AT_OFFSET || how == FR_AT_EXPRESSION) &&
	    !fr_window_read(frame->window, *out, out))
		return FR_UNREADABLE;
	return step;
}

enum fr_step fr_row_step(const struct fr_tables *tables, const struct fr_fde *fde,
			 const struct fr_row *row, struct fr_window *window,
			 struct fr_registers *registers)
{
	struct frame frame = { tables, row, registers, window, 0 };
	uintptr_t values[FR_COLUMNS] = { 0 }, pc = 0;
	enum fr_step step;
	uint32_t known = 0;

	if (fr_row_how(row, fde->return_column) == FR_UNDEFINED)
		return FR_OUTERMOST;
	if (!FR_HAS_LINK_REGISTER) {
		/* There the column stands for the pc, and the rule for PLT stubs reads it. */
		registers->value[FR_REG_RETURN] = registers->pc;
		registers->known |= FR_REG_BIT(FR_REG_RETURN);
	}
	step = find_cfa(&frame);
	if (step == FR_STEPPED)
		step = recover(&frame, fde->return_column, &pc);
	if (step != FR_STEPPED)
		return step;
	for (unsigned i = 0; i < FR_COLUMNS; i++) {
		uint32_t bit = FR_REG_BIT(FR_FIRST_COLUMN + i);

		if ((row->how[i] != FR_SAME || (bit & FR_CALLEE_SAVED)) &&
		    recover(&frame, FR_FIRST_COLUMN + i, &values[i]) == FR_STEPPED)
			known |= bit;
	}
	if (!(known & FR_REG_BIT(FR_REG_SP)))
		values[FR_REG_SP - FR_FIRST_COLUMN] = frame.cfa;
	pc = fr_strip_return_address(pc);
	if (pc == registers->pc &&
	    values[FR_REG_SP - FR_FIRST_COLUMN] == registers->value[FR_REG_SP])
		return FR_STUCK;
	for (unsigned i = 0; i < FR_COLUMNS; i++)
		registers->value[FR_FIRST_COLUMN + i] = values[i];
	registers->pc = pc;
	registers->known = known | FR_REG_BIT(FR_REG_SP);
	registers->interrupted = fde->signal_frame;
	registers->bad_jump = registers->sp_inexact = false;
	return FR_STEPPED;
}
