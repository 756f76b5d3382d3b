/* tests/unit/unwind/test_signal.c - walks from and across signals, crashes and garbage. */
#include "checkpoint/unwind/cfi.h"
#include "storage/memory.h"
#include "tests/unit/unwind/support.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ALTERNATE_STACK ((size_t)256 * 1024)

#if defined(__x86_64__)
#define PC(context) (context)->uc_mcontext.gregs[REG_RIP]
#define SP(context) (context)->uc_mcontext.gregs[REG_RSP]
#define FP(context) (context)->uc_mcontext.gregs[REG_RBP]
typedef greg_t saved_register;
#else
#define PC(context) (context)->uc_mcontext.pc
#define SP(context) (context)->uc_mcontext.sp
#define FP(context) (context)->uc_mcontext.regs[29]
typedef uint64_t saved_register;
#endif

static sigjmp_buf escape;
static uintptr_t interrupted_at;

static stack_t use_alternate_stack(void)
{
	static _Alignas(16) char memory[ALTERNATE_STACK];
	stack_t old;

	sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) }, &old);
	return old;
}

static void take_in_handler(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info, (void)context;
	take_both();
	NO_TAIL_CALL();
}

static void a_walk_crosses_a_signal_frame_on_either_stack(void **state)
{
	stack_t old = use_alternate_stack();

	(void)state;
	for (int round = 0; round < 4; round++) {
		handle(SIGUSR1, take_in_handler, round % 2 ? SA_ONSTACK : 0);
		trace.walk.count = 0;
		raise(SIGUSR1);
		assert_true(traces_agree());
		assert_true(trace_passes_through(__builtin_return_address(0)));
	}
	sigaltstack(&old, NULL);
}

static void take_and_escape(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info;
	interrupted_at = (uintptr_t)PC((ucontext_t *)context);
	take_context(context);
	siglongjmp(escape, 1);
}

static void (*volatile target)(void);

PLAIN static void call_target(void)
{
	target(); /* NOLINT(clang-analyzer-core.CallAndMessage): NULL is one of the targets. */
	NO_TAIL_CALL();
}

static void survive(void (*crash)(void))
{
	struct sigaction old = handle(SIGSEGV, take_and_escape, SA_ONSTACK);
	stack_t old_stack = use_alternate_stack();

	trace.walk.count = 0;
	if (!sigsetjmp(escape, 1))
		crash();
	sigaltstack(&old_stack, NULL);
	sigaction(SIGSEGV, &old, NULL);
}

static uintptr_t function_of(uint32_t frame)
{
	return fr_unwind_function_start(fr_frame_address(trace.frames[frame]));
}

static void the_caller_of_a_null_or_wild_pointer_is_found(void **state)
{
	static uint64_t data[8] = { 1 };
	const uintptr_t targets[] = { 0, 0x12340, (uintptr_t)data };

	(void)state;
	for (size_t i = 0; i < FR_COUNT(targets); i++) {
		target = (void (*)(void))targets[i];
		survive(call_target);
		assert_int_equal(fr_frame_address(trace.frames[0]), targets[i]);
		assert_int_equal(function_of(1), (uintptr_t)call_target);
		assert_false(trace.walk.truncated);
		assert_true(trace_passes_through(__builtin_return_address(0)));
	}
}

PLAIN static void overflow(void)
{
	volatile char room[3000];

	room[0] = 0;
	target();
	room[1] = room[0];
}

static void *overflow_and_count(void *unused)
{
	uintptr_t count = 0;

	(void)unused;
	target = overflow;
	survive(overflow);
	if (fr_frame_address(trace.frames[0]) != interrupted_at)
		return NULL;
	while (count < trace.walk.count && function_of((uint32_t)count) == (uintptr_t)overflow)
		count++;
	return (void *)count;
}

static void an_overflowed_stack_is_walked(void **state)
{
	pthread_attr_t attributes;
	pthread_t thread;
	void *count;

	(void)state;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 4 * FR_MIB);
	assert_int_equal(pthread_create(&thread, &attributes, overflow_and_count, NULL), 0);
	pthread_join(thread, &count);
	pthread_attr_destroy(&attributes);
	assert_int_equal((uintptr_t)count, FRAMES_MAX);
}

/* Three pages, of which only the middle one can be read. */
static char *map_fenced_page(size_t page)
{
	char *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_int_equal(mprotect(pages + page, page, PROT_READ | PROT_WRITE), 0);
	return pages + page;
}

static uintptr_t random_word(const struct fr_module *code, const char *stack, size_t page)
{
	uint64_t random = next_random();

	switch (next_random() % 8) {
	case 0:
		return random;
	case 1:
	case 2:
		return (uintptr_t)stack - 64 + random % (page + 128);
	default:
		return code->start + random % (code->end - code->start);
	}
}

static void garbage_stacks_and_registers_never_fault(void **state)
{
	size_t page = (size_t)getpagesize();
	char *stack = map_fenced_page(page);
	struct fr_module libc;
	ucontext_t context = { 0 };
	uint32_t longest = 0;

	(void)state;
	take_ours();
	libc = module_of(fr_frame_module(trace.frames[trace.walk.count - 2]));
	for (int round = 0; round < 30000; round++) {
		for (size_t i = 0; round % 100 == 0 && i < page / sizeof(uintptr_t); i++)
			((uintptr_t *)stack)[i] = random_word(&libc, stack, page);
		PC(&context) = (saved_register)random_word(&libc, stack, page);
		FP(&context) = (saved_register)random_word(&libc, stack, page);
		SP(&context) =
			(saved_register)(round % 4 ? (uintptr_t)stack + next_random() % page / 8 * 8
						   : random_word(&libc, stack, page));
		take_context(&context);
		longest = FR_MAX(longest, trace.walk.count);
	}
	assert_true(longest > 3);
	munmap(stack - page, 3 * page);
}

/* Tables for a function of 256 bytes just behind them, which end where the page does. */
static const uint8_t good_tables[] = {
	/* clang-format off */
	1, 0x1b, 3, 0x3b, 16, 0, 0, 0, 1, 0, 0, 0, 72, 0, 0, 0, 44, 0, 0, 0,
	20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, FR_REG_RETURN, 1, 0x1b,
	0x0c, FR_REG_SP, 8, 0x80 | FR_REG_RETURN, 1, 0, 0,
	24, 0, 0, 0, 28, 0, 0, 0, 20, 0, 0, 0, 0, 1, 0, 0, 0,
	0x0a, 0x41, 0x0b, 0x0f, 6, 0x70 + FR_REG_SP, 0, 0x38, 0x22, 0x12, 0x13,
	/* clang-format on */
};

static bool step_by(const uint8_t *bytes)
{
	uintptr_t start = (uintptr_t)bytes, end = start + sizeof(good_tables), stack[4] = { 42 };
	struct fr_tables tables = { fr_tables_view_memory, NULL, start, start, end };
	struct fr_registers registers = { .known = FR_REG_BIT(FR_REG_SP) };
	struct fr_window window = { 0 };
	struct fr_fde fde;
	struct fr_row row;

	registers.value[FR_REG_SP] = (uintptr_t)stack;
	return fr_fde_find(&tables, end + 9, &fde) && fr_row_find(&tables, &fde, end + 9, &row) &&
	       fr_row_step(&tables, &fde, &row, &window, &registers) == FR_STEPPED &&
	       registers.pc == 42;
}

static void damaged_tables_never_fault(void **state)
{
	size_t page = (size_t)getpagesize();
	char *memory = map_fenced_page(page);
	uint8_t *bytes = (uint8_t *)memory + page - sizeof(good_tables);
	unsigned refused = 0;

	(void)state;
	memcpy(bytes, good_tables, sizeof(good_tables));
	assert_true(step_by(bytes));
	for (int round = 0; round < 200000; round++) {
		memcpy(bytes, good_tables, sizeof(good_tables));
		for (int i = 0; i <= round % 4; i++)
			bytes[next_random() % sizeof(good_tables)] = (uint8_t)next_random();
		refused += !step_by(bytes);
	}
	assert_true(refused > 0);
	munmap(memory - page, 3 * page);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_walk_crosses_a_signal_frame_on_either_stack),
		cmocka_unit_test(the_caller_of_a_null_or_wild_pointer_is_found),
		cmocka_unit_test(an_overflowed_stack_is_walked),
		cmocka_unit_test(garbage_stacks_and_registers_never_fault),
		cmocka_unit_test(damaged_tables_never_fault),
	};

	return cmocka_run_group_tests(tests, set_up_group, tear_down_group);
}
