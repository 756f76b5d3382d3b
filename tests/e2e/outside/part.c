/* tests/e2e/outside/part.c - the C half of a program that is built against the installed files. */
#include "events.h"

/* Under the name that rustc would give it. */
void rusty(void) __asm__("_ZN4shop4cart5total17h0123456789abcdefE");

__attribute__((noinline)) void rusty(void)
{
	frec_ticks began = FREC_BEGIN(span);

	FREC_END(span, began);
}

void from_c(void)
{
	frec_ticks began = FREC_BEGIN(all);

	FREC_EMIT(none);
	FREC_EMIT(few, -1, 2.5, true, 4);
	rusty();
	EMIT_ALL(began, "C");
}
