/* tests/e2e/outside/events.h - events in a header that C and C++ files share. */
#include <flightrec.h>

FREC_EVENT(none, "outside.None", FREC_INSTANT);
FREC_EVENT(span, "outside.Span", FREC_TIMED | FREC_STACK);
FREC_EVENT(unused, "outside.Unused", FREC_INSTANT, FREC_U64(id));
FREC_EVENT(few, "outside.Few", FREC_INSTANT, FREC_I32(a), FREC_F64(b), FREC_BOOL(c), FREC_U64(d));
FREC_EVENT(all, "outside.All", FREC_TIMED | FREC_STACK, FREC_BOOL(a), FREC_I32(b), FREC_I64(c),
	   FREC_U32(d), FREC_U64(e), FREC_F64(f), FREC_SIZE(g), FREC_NANOS(h), FREC_ADDR(i),
	   FREC_STR(j), FREC_STRN(k), FREC_LABEL(l), FREC_U32(m), FREC_U32(n), FREC_U32(o),
	   FREC_U32(p));

#define EMIT_ALL(began, language)                                                              \
	FREC_END(all, began, true, -2, -3, 4, 5, 6.5, 7, 8, &(began), language, "cut here", 3, \
		 "label", 13, 14, 15, 16)

#ifdef __cplusplus
extern "C"
#endif
	void
	from_c(void);
