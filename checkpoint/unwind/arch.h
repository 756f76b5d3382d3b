/* checkpoint/unwind/arch.h - what the unwinder must know of x86-64 and AArch64.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_ARCH_H
#define FR_ARCH_H

#include "checkpoint/unwind/readable.h"
#include "storage/compiler.h"

#include <signal.h>
#include <ucontext.h>

/* Registers go by their DWARF numbers. Rules are followed for FR_COLUMNS of them, from
 * FR_FIRST_COLUMN on, and a call keeps those in FR_CALLEE_SAVED. */
#if defined(__x86_64__)
#define FR_REGISTERS 17
#define FR_REG_FP 6
#define FR_REG_SP 7
#define FR_REG_RETURN 16
#define FR_FIRST_COLUMN 0
#define FR_COLUMNS 17
#define FR_CALLEE_SAVED 0xf048u
#define FR_HAS_LINK_REGISTER 0
#define FR_INSTRUCTION_ALIGN 1
#define FR_SIGNAL_CONTEXT_OFFSET 0 /* From sp in the signal trampoline. */
#elif defined(__aarch64__)
#define FR_REGISTERS 32
#define FR_REG_FP 29
#define FR_REG_SP 31
#define FR_REG_RETURN 30
#define FR_FIRST_COLUMN 19
#define FR_COLUMNS 13
#define FR_CALLEE_SAVED 0x3ff80000u
#define FR_HAS_LINK_REGISTER 1
#define FR_INSTRUCTION_ALIGN 4
#define FR_SIGNAL_CONTEXT_OFFSET sizeof(siginfo_t)
#endif

#define FR_REG_BIT(number) ((uint32_t)1 << (number))
#define FR_SP_AND_FP (FR_REG_BIT(FR_REG_SP) | FR_REG_BIT(FR_REG_FP))
/* As much of a ucontext_t as fr_registers_from_context() reads. */
#define FR_CONTEXT_BYTES (offsetof(ucontext_t, uc_mcontext) + 34 * sizeof(uintptr_t))

struct fr_registers {
	uintptr_t pc;
	uint32_t known;	  /* A bit for each valid element of `value`. */
	bool interrupted; /* pc is the next instruction to run, not a return address. */
	bool bad_jump;	  /* Fetching that instruction is what faulted. */
	bool sp_inexact;  /* sp is only a lower bound. */
	uintptr_t value[FR_REGISTERS];
};

/* The return address of a makecontext() fiber's first function. Set once, before any walk. */
extern uintptr_t fr_fiber_exit;

void fr_registers_from_context(struct fr_registers *registers, const ucontext_t *context);

/* Whether the code at pc returns from a signal; and whether the bytes before pc may be a call.
 * Both take any address, and make system calls. */
bool fr_is_signal_trampoline(uintptr_t pc);
bool fr_follows_call(uintptr_t pc);

/* For interrupted code that has no table. If it is where no frame is set up (a PLT stub, a first
 * instruction, a return), gives the bytes pushed since the call; otherwise -1. */
int fr_frameless_depth(uintptr_t pc);

/* Removes a pointer authentication code. */
static inline uintptr_t fr_strip_return_address(uintptr_t address)
{
#if defined(__aarch64__)
	register uintptr_t x30 __asm__("x30") = address;

	__asm__("hint #7" : "+r"(x30)); /* xpaclri, which older processors skip. */
	return x30;
#else
	return address;
#endif
}

/* The registers of the function that this is inlined into, at this point. */
FR_INLINE void fr_registers_here(struct fr_registers *registers)
{
	uintptr_t pc;

#ifdef __clang_analyzer__
	*registers = (struct fr_registers){ 0 }; /* It cannot see what the assembly stores. */
#endif
#if defined(__x86_64__)
	__asm__ volatile("mov %%rbx, 3*8(%1); mov %%rbp, 6*8(%1); mov %%rsp, 7*8(%1)\n"
			 "mov %%r12, 12*8(%1); mov %%r13, 13*8(%1)\n"
			 "mov %%r14, 14*8(%1); mov %%r15, 15*8(%1)\n"
			 "lea 0(%%rip), %0"
			 : "=a"(pc)
			 : "r"(registers->value)
			 : "memory");
	registers->known = FR_CALLEE_SAVED | FR_REG_BIT(FR_REG_SP);
#else
	__asm__ volatile("stp x19, x20, [%1, 19*8]; stp x21, x22, [%1, 21*8]\n"
			 "stp x23, x24, [%1, 23*8]; stp x25, x26, [%1, 25*8]\n"
			 "stp x27, x28, [%1, 27*8]; stp x29, x30, [%1, 29*8]\n"
			 "mov %0, sp; str %0, [%1, 31*8]; adr %0, . + 4"
			 : "=&r"(pc)
			 : "r"(registers->value)
			 : "memory");
	registers->known = FR_CALLEE_SAVED | FR_REG_BIT(FR_REG_SP) | FR_REG_BIT(FR_REG_RETURN);
#endif
	registers->pc = pc;
	registers->interrupted = registers->bad_jump = registers->sp_inexact = false;
}

#endif
