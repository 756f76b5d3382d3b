/* checkpoint/unwind/arch.c - see arch.h. */
#include "checkpoint/unwind/arch.h"

#include "storage/memory.h"

#include <string.h>

uintptr_t fr_fiber_exit;

/* Whether the first `size` bytes of code are `bytes`, which reads from right to left. */
static bool starts_with(uint64_t code, uint64_t bytes, unsigned size)
{
	return (code & (UINT64_MAX >> (64 - 8 * size))) == bytes;
}

#if defined(__x86_64__)

FR_UNSANITIZED void fr_registers_from_context(struct fr_registers *registers,
					      const ucontext_t *context)
{
	static const uint8_t slots[FR_REGISTERS] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI,
						     REG_RDI, REG_RBP, REG_RSP, REG_R8,	 REG_R9,
						     REG_R10, REG_R11, REG_R12, REG_R13, REG_R14,
						     REG_R15, REG_RIP };
	const greg_t *saved = context->uc_mcontext.gregs;

	for (size_t i = 0; i < FR_REGISTERS; i++)
		registers->value[i] = (uintptr_t)saved[slots[i]];
	registers->pc = (uintptr_t)saved[REG_RIP];
	registers->known = FR_REG_BIT(FR_REGISTERS) - 1;
	registers->interrupted = true;
	registers->bad_jump = saved[REG_CR2] == saved[REG_RIP];
	registers->sp_inexact = false;
}

bool fr_is_signal_trampoline(uintptr_t pc)
{
	uint8_t code[9];

	/* mov $15, %rax; syscall */
	return fr_copy(code, pc, sizeof(code)) &&
	       !memcmp(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", sizeof(code));
}

/* Of the call through a register or memory that starts with these bytes, less prefixes; or 0. */
static unsigned indirect_call_length(const uint8_t *code)
{
	unsigned mode = code[1] >> 6, base = code[1] & 7;
	bool indexed = mode != 3 && base == 4;

	if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
		return 0;
	if (mode == 0 && (indexed ? code[2] & 7 : base) == 5)
		mode = 2;
	return 2u + indexed + (mode == 1 ? 1u : mode == 2 ? 4u : 0u);
}

bool fr_follows_call(uintptr_t pc)
{
	uint8_t code[8] = { 0 }, *end = code + 7;

	if (!fr_copy(code, pc - 7, 7))
		return false;
	for (unsigned length = 2; length <= 7; length++)
		if (indirect_call_length(end - length) == length)
			return true;
	return end[-5] == 0xe8;
}

int fr_frameless_depth(uintptr_t pc)
{
	uint64_t code;

	if (!fr_readable(pc, 8))
		return -1;
	code = fr_peek(pc);
	if (starts_with(code, 0xfa1e0ff3, 4) || /* endbr64 */
	    starts_with(code, 0xe5894855, 4) || /* push %rbp; mov %rsp, %rbp */
	    starts_with(code, 0x25ff, 2) ||	/* jmp *slot(%rip) */
	    starts_with(code, 0x25fff2, 3) ||	/* bnd jmp *slot(%rip) */
	    starts_with(code, 0xc3, 1))		/* ret */
		return 0;
	if (starts_with(code, 0x68, 1) && starts_with(code >> 40, 0xe9, 1)) /* push $index; jmp */
		return 0;
	/* test %rax, %rax; jl: glibc's clone() has no table where the kernel returns to it. */
	if (starts_with(code, 0x7cc08548, 4) && pc % FR_PAGE >= 2 &&
	    starts_with(fr_peek(pc - 2), 0x050f, 2))
		return 0;
	if (starts_with(code, 0xe58948, 3)) /* mov %rsp, %rbp */
		return 8;
	return -1;
}

#elif defined(__aarch64__)

FR_UNSANITIZED void fr_registers_from_context(struct fr_registers *registers,
					      const ucontext_t *context)
{
	const mcontext_t *saved = &context->uc_mcontext;

	for (size_t i = 0; i < FR_COUNT(saved->regs); i++)
		registers->value[i] = saved->regs[i];
	registers->value[FR_REG_SP] = saved->sp;
	registers->pc = saved->pc;
	registers->known = UINT32_MAX;
	registers->interrupted = true;
	registers->bad_jump = saved->fault_address == saved->pc || saved->pc % 4;
	registers->sp_inexact = false;
}

bool fr_is_signal_trampoline(uintptr_t pc)
{
	uint64_t code;

	/* mov x8, #139; svc #0 */
	return fr_copy(&code, pc, sizeof(code)) && code == 0xd4000001d2801168;
}

bool fr_follows_call(uintptr_t pc)
{
	uint32_t code;

	/* bl; blr, with or without authentication */
	return fr_copy(&code, pc - 4, sizeof(code)) &&
	       (code >> 26 == 0x25 || (code & 0xfefff000) == 0xd63f0000);
}

int fr_frameless_depth(uintptr_t pc)
{
	uint64_t code;

	if (!fr_readable(pc, 20))
		return -1;
	code = fr_peek(pc);
	if (starts_with(code, 0xd503245f, 4) ||		     /* bti c */
	    starts_with(code, 0xd503233f, 4) ||		     /* paciasp */
	    starts_with(code & 0xffc07fff, 0xa9807bfd, 4) || /* stp x29, x30, [sp, #n]! */
	    starts_with(code, 0xd65f03c0, 4))		     /* ret */
		return 0;
	/* A PLT stub is four instructions, the last of them br x17. */
	for (uintptr_t at = pc; at < pc + 16; at += 4)
		if (starts_with(fr_peek(at), 0xd61f0220, 4))
			return 0;
	return -1;
}

#endif
