/* checkpoint/unwind/expression.h - evaluates the DWARF expressions that describe PLT stubs,
 * realigned stacks and hand-written frames.
 *
 * Threads: any.
 * Signals: safe. Every read is checked, and a loop is cut short.
 */
#ifndef FR_EXPRESSION_H
#define FR_EXPRESSION_H

#include "checkpoint/unwind/cfi.h"

/* `pushed`, unless NULL, is on the expression's stack at the start. FR_STEPPED is success. */
enum fr_step fr_expression_evaluate(struct fr_cursor code, const struct fr_registers *registers,
				    struct fr_window *window, const uintptr_t *pushed,
				    uintptr_t *out);

#endif
