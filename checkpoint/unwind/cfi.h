/* checkpoint/unwind/cfi.h - runs an FDE's program to learn where, at one address, the caller's
 * registers are, and fetches them.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_CFI_H
#define FR_CFI_H

#include "checkpoint/unwind/arch.h"
#include "checkpoint/unwind/eh_frame.h"

/* The CFA is the stack pointer before the call. An expression's operand is its address, counted
 * from .eh_frame_hdr. */
enum fr_how {
	FR_SAME,
	FR_UNDEFINED,
	FR_AT_OFFSET, /* From the CFA. */
	FR_IS_OFFSET,
	FR_IN_REGISTER,
	FR_AT_EXPRESSION,
	FR_IS_EXPRESSION,
};

#define FR_CFA_EXPRESSION UINT8_MAX

struct fr_row {
	int32_t cfa_operand;
	int32_t operand[FR_COLUMNS];
	uint8_t how[FR_COLUMNS];
	uint8_t cfa_register; /* Or FR_CFA_EXPRESSION. */
};

enum fr_step {
	FR_STEPPED,
	FR_OUTERMOST,
	FR_STUCK, /* The rule makes no sense. */
	FR_UNREADABLE,
	FR_NO_RULE,
	FR_BAD_RETURN,
	FR_TOO_DEEP,
	FR_REGISTER_UNKNOWN, /* The rule needs one that is not among the `known`. */
};

/* False if the program is damaged or beyond us. */
bool fr_row_find(const struct fr_tables *tables, const struct fr_fde *fde, uintptr_t address,
		 struct fr_row *out);

/* Turns a frame's registers into its caller's. */
enum fr_step fr_row_step(const struct fr_tables *tables, const struct fr_fde *fde,
			 const struct fr_row *row, struct fr_window *window,
			 struct fr_registers *registers);

static inline enum fr_how fr_row_how(const struct fr_row *row, uint64_t number)
{
	return number - FR_FIRST_COLUMN < FR_COLUMNS ? row->how[number - FR_FIRST_COLUMN] : FR_SAME;
}

static inline enum fr_step fr_register_get(const struct fr_registers *registers, uint64_t number,
					   uintptr_t *out)
{
	if (number >= FR_REGISTERS)
		return FR_STUCK;
	if (!(registers->known & FR_REG_BIT(number)))
		return FR_REGISTER_UNKNOWN;
	*out = registers->value[number];
	return FR_STEPPED;
}

#endif
