/* tests/e2e/views/lines.c - records one event from inside inlined calls. The tests build it, as C
 * and as C++, and MOVED makes it another build with other lines.
 */
#include <flightrec.h>

FREC_EVENT(here, "test.Here", FREC_INSTANT | FREC_STACK, FREC_U32(depth));

#ifdef MOVED
#line 1000
#endif
#ifdef __cplusplus
namespace shop
{
#endif

static volatile unsigned sink;

static __attribute__((noinline)) void emit(void)
{
	FREC_EMIT(here, sink);
	sink = 1;
}

extern inline __attribute__((always_inline, gnu_inline)) void inner(void (*call)(void))
{
	call();
}

static inline __attribute__((always_inline)) void middle(unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		volatile unsigned local = i;

		inner(emit);
		sink = local;
	}
}

static __attribute__((noinline)) void outer(void)
{
	middle(sink + 1);
	sink = 2;
}

#ifdef __cplusplus
}
using shop::outer;
#endif

int main(int argc, char **argv)
{
	if (argc != 2 || frec_start(argv[1]))
		return 1;
	outer();
	return frec_stop() != 0;
}
