/* checkpoint/unwind/expression.c - see expression.h. The operations are DWARF 5's, section 2.5. */
#include "checkpoint/unwind/expression.h"

#define DEPTH_MAX 16
#define OPERATIONS_MAX 256

enum {
	OP_ADDR = 0x03,
	OP_DEREF = 0x06,
	OP_CONST1U = 0x08, /* Then signed and unsigned in turn, of 1, 2, 4 and 8 bytes. */
	OP_CONST8S = 0x0f,
	OP_CONSTU = 0x10,
	OP_CONSTS = 0x11,
	OP_DUP = 0x12,
	OP_DROP = 0x13,
	OP_OVER = 0x14,
	OP_PICK = 0x15,
	OP_SWAP = 0x16,
	OP_AND = 0x1a,
	OP_MINUS = 0x1c,
	OP_MUL = 0x1e,
	OP_NEG = 0x1f,
	OP_NOT = 0x20,
	OP_OR = 0x21,
	OP_PLUS = 0x22,
	OP_PLUS_UCONST = 0x23,
	OP_SHL = 0x24,
	OP_SHR = 0x25,
	OP_XOR = 0x27,
	OP_BRA = 0x28,
	OP_EQ = 0x29,
	OP_GE = 0x2a,
	OP_GT = 0x2b,
	OP_LE = 0x2c,
	OP_LT = 0x2d,
	OP_NE = 0x2e,
	OP_SKIP = 0x2f,
	OP_LIT0 = 0x30,
	OP_LIT31 = 0x4f,
	OP_BREG0 = 0x70,
	OP_BREG31 = 0x8f,
	OP_BREGX = 0x92,
	OP_NOP = 0x96,
};

/* Any mistake sets code.failed. */
struct machine {
	struct fr_cursor code;
	const struct fr_cursor *whole;
	struct fr_window *window;
	bool unreadable;
	uintptr_t stack[DEPTH_MAX];
	unsigned depth;
};

static void push(struct machine *machine, uintptr_t value)
{
	if (machine->depth < DEPTH_MAX)
		machine->stack[machine->depth++] = value;
	else
		machine->code.failed = true;
}

static uintptr_t pick(struct machine *machine, unsigned below_top)
{
	if (below_top < machine->depth)
		return machine->stack[machine->depth - 1 - below_top];
	machine->code.failed = true;
	return 0;
}

static uintptr_t pop(struct machine *machine)
{
	uintptr_t value = pick(machine, 0);

	machine->depth -= machine->depth > 0;
	return value;
}

static void jump(struct machine *machine, bool taken)
{
	uint64_t distance = fr_cursor_signed(&machine->code, 2);
	uint64_t target = machine->code.address + distance - machine->whole->address;

	if (!taken || machine->code.failed)
		return;
	machine->code = *machine->whole;
	fr_cursor_skip(&machine->code, target);
}

static uintptr_t combine(struct machine *machine, uint8_t op)
{
	uintptr_t right = pop(machine), left = pop(machine);

	switch (op) {
	case OP_AND:
		return left & right;
	case OP_OR:
		return left | right;
	case OP_XOR:
		return left ^ right;
	case OP_PLUS:
		return left + right;
	case OP_MINUS:
		return left - right;
	case OP_MUL:
		return left * right;
	case OP_SHL:
		return right < 64 ? left << right : 0;
	case OP_SHR:
		return right < 64 ? left >> right : 0;
	case OP_EQ:
		return left == right;
	case OP_NE:
		return left != right;
	case OP_GE:
		return (intptr_t)left >= (intptr_t)right;
	case OP_GT:
		return (intptr_t)left > (intptr_t)right;
	case OP_LE:
		return (intptr_t)left <= (intptr_t)right;
	case OP_LT:
		return (intptr_t)left < (intptr_t)right;
	default:
		machine->code.failed = true;
		return 0;
	}
}

static void operate(struct machine *machine, uint8_t op)
{
	struct fr_cursor *code = &machine->code;
	uintptr_t top = 0, next;

	switch (op) {
	case OP_LIT0 ... OP_LIT31:
		push(machine, (uintptr_t)op - OP_LIT0);
		break;
	case OP_CONST1U ... OP_CONST8S:
		push(machine, op % 2 ? fr_cursor_signed(code, 1u << (op - OP_CONST1U) / 2)
				     : fr_cursor_unsigned(code, 1u << (op - OP_CONST1U) / 2));
		break;
	case OP_ADDR:
		push(machine, fr_cursor_unsigned(code, sizeof(uintptr_t)));
		break;
	case OP_CONSTU:
		push(machine, fr_cursor_uleb(code));
		break;
	case OP_CONSTS:
		push(machine, fr_cursor_sleb(code));
		break;
	case OP_DEREF:
		if (!fr_window_read(machine->window, pop(machine), &top))
			code->failed = machine->unreadable = true;
		push(machine, top);
		break;
	case OP_DUP:
		push(machine, pick(machine, 0));
		break;
	case OP_OVER:
		push(machine, pick(machine, 1));
		break;
	case OP_PICK:
		push(machine, pick(machine, fr_cursor_byte(code)));
		break;
	case OP_DROP:
		pop(machine);
		break;
	case OP_SWAP:
		top = pop(machine);
		next = pop(machine);
		push(machine, top);
		push(machine, next);
		break;
	case OP_NEG:
		push(machine, -pop(machine));
		break;
	case OP_NOT:
		push(machine, ~pop(machine));
		break;
	case OP_PLUS_UCONST:
		top = pop(machine);
		push(machine, top + fr_cursor_uleb(code));
		break;
	case OP_BRA:
		jump(machine, pop(machine));
		break;
	case OP_SKIP:
		jump(machine, true);
		break;
	case OP_NOP:
		break;
	default:
		push(machine, combine(machine, op));
	}
}

enum fr_step fr_expression_evaluate(struct fr_cursor code, const struct fr_registers *registers,
				    struct fr_window *window, const uintptr_t *pushed,
				    uintptr_t *out)
{
	struct machine machine = { .code = code, .whole = &code, .window = window };

	if (pushed)
		push(&machine, *pushed);
	for (unsigned done = 0; machine.code.left; done++) {
		uint8_t op = fr_cursor_byte(&machine.code);

		if (op == OP_BREGX || (op >= OP_BREG0 && op <= OP_BREG31)) {
			uint64_t number = op == OP_BREGX ? fr_cursor_uleb(&machine.code)
							 : (uint64_t)op - OP_BREG0;
			enum fr_step step = fr_register_get(registers, number, out);

			if (step != FR_STEPPED)
				return step;
			push(&machine, *out + fr_cursor_sleb(&machine.code));
		} else {
			operate(&machine, op);
		}
		if (machine.code.failed || done == OPERATIONS_MAX)
			return machine.unreadable ? FR_UNREADABLE : FR_STUCK;
	}
	*out = pop(&machine);
	return machine.code.failed ? FR_STUCK : FR_STEPPED;
}
