/* tests/unit/unwind/frames.c - see frames.h. */
#include "tests/unit/unwind/frames.h"

/* clang-format off */
#define FUNCTION(name, body) \
	__asm__(".pushsection .text; .globl " #name "; .type " #name ", %function\n" \
		".balign 16; " #name ":\n" body "\n.popsection")
#define WITH_TABLE(body) ".cfi_startproc\n" body "\n.cfi_endproc"
#define MARK_END "\n.globl call_without_table_end; call_without_table_end:"

#if defined(__x86_64__)

#define ENTER "push %rbp\n"
#define CALL_AND_LEAVE "\ncall *%rdi; pop %rbp; ret"

FUNCTION(call_without_table,
	 "push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rdi; leave; ret" MARK_END);

FUNCTION(call_without_table_or_frame_pointer,
	 "push %rbx; push %rbp; push %r12; mov $1, %ebp; test %rdi, %rdi; jz 1f; call *%rdi\n"
	 "1: pop %r12; pop %rbp; pop %rbx; ret");

FUNCTION(call_with_frame_in_other_register, WITH_TABLE(
	 "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
	 "mov %rsp, %rbx; .cfi_def_cfa_register %rbx\n"
	 "and $-256, %rsp; call *%rdi\n"
	 "mov %rbx, %rsp; pop %rbx; .cfi_def_cfa %rsp, 8; .cfi_restore %rbx; ret"));

#elif defined(__aarch64__)

#define ENTER "stp x29, x30, [sp, -16]!; .cfi_offset x30, -8\n"
#define CALL_AND_LEAVE "\nblr x0; ldp x29, x30, [sp], 16; ret"

FUNCTION(call_without_table,
	 "stp x29, x30, [sp, -48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 48; ret" MARK_END);

FUNCTION(call_without_table_or_frame_pointer,
	 "stp x29, x30, [sp, -16]!; mov x29, 1; cbz x0, 1f; blr x0\n"
	 "1: ldp x29, x30, [sp], 16; ret");

FUNCTION(call_with_frame_in_other_register, WITH_TABLE(
	 "stp x19, x30, [sp, -16]!; .cfi_def_cfa_offset 16\n"
	 ".cfi_offset x19, -16; .cfi_offset x30, -8\n"
	 "mov x19, sp; .cfi_def_cfa_register x19\n"
	 "and sp, x19, -256; blr x0\n"
	 "mov sp, x19; ldp x19, x30, [sp], 16; ret"));

#endif

/* The CFA is the word at address 16. */
FUNCTION(call_with_table_that_points_nowhere,
	 WITH_TABLE(ENTER ".cfi_escape 0x0f, 2, 0x40, 0x06" CALL_AND_LEAVE));

/* The CFA's expression jumps to itself. */
FUNCTION(call_with_table_that_loops,
	 WITH_TABLE(ENTER ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff" CALL_AND_LEAVE));
/* clang-format on */
