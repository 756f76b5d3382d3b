/* checkpoint/unwind/rules.h - how to leave the frame at an address, in 32 bits, and the cache of
 * those rules.
 *
 * Threads: any. A slot is one word that holds both tag and rule, and a rule stays true for ever,
 *          since its tag names the module and not a place. So every access is relaxed.
 * Signals: safe.
 * Memory:  256 KiB at most. A new rule takes the one front slot for its address, and pushes what
 *          was there into a bucket of four.
 */
#ifndef FR_UNWIND_RULES_H
#define FR_UNWIND_RULES_H

#include "checkpoint/unwind/cfi.h"
#include "checkpoint/unwind/image.h"
#include "storage/compiler.h"

/* Bits 0 to 2: the kind.
 * Bits 3 to 18: the CFA's distance above its base register, in words: so masked, in bytes.
 * Bits 19 to 30: a slot's distance below the CFA, in words; 0 if there is none. On x86-64 the slot
 * holds the frame pointer. On AArch64 it holds the return address, and the word below it the frame
 * pointer.
 * Bit 31: whether the frame pointer is saved at all. */
typedef uint32_t fr_rule;

#define FR_RULE_KIND_MASK 0x7u
#define FR_RULE_OFFSET_MASK 0x7fff8u
#define FR_RULE_SLOT_SHIFT 19
#define FR_RULE_SLOT_MAX 0xfffu
#define FR_RULE_SAVES_FP ((fr_rule)1 << 31)

/* The last five are whole rules by themselves. */
enum fr_frame_kind {
	FR_RULE_FROM_SP,
	FR_RULE_FROM_FP,
	FR_RULE_MISSING,
	FR_RULE_OUTERMOST,
	FR_RULE_SIGNAL,	  /* The kernel's signal frame. */
	FR_RULE_NO_TABLE, /* No FDE covers the address. */
	FR_RULE_COMPLEX,  /* It does not fit here: run the FDE's program. */
};

#define FR_RULES_FRONT 16384

extern _Atomic uint64_t fr_rules_front[FR_RULES_FRONT];

static inline enum fr_frame_kind fr_rule_kind(fr_rule rule)
{
	return rule & FR_RULE_KIND_MASK;
}

static inline uintptr_t fr_rule_cfa(fr_rule rule, uintptr_t base)
{
	return base + (rule & FR_RULE_OFFSET_MASK);
}

static inline uintptr_t fr_rule_slot(fr_rule rule)
{
	return (rule >> FR_RULE_SLOT_SHIFT & FR_RULE_SLOT_MAX) * sizeof(uintptr_t);
}

/* How far below the CFA the return address is; 0 if it is still in its register. */
static inline uintptr_t fr_rule_return_slot(fr_rule rule)
{
	return FR_HAS_LINK_REGISTER ? fr_rule_slot(rule) : sizeof(uintptr_t);
}

/* The same for the frame pointer, if FR_RULE_SAVES_FP. */
static inline uintptr_t fr_rule_fp_slot(fr_rule rule)
{
	return fr_rule_slot(rule) + (FR_HAS_LINK_REGISTER ? sizeof(uintptr_t) : 0);
}

/* The module's number and the page within it. The slot gives the rest of the address. */
static inline uint64_t fr_rule_tag(const struct fr_image *image, uintptr_t address)
{
	return ((uint64_t)image->number << FR_IMAGE_PAGE_BITS) + (address - image->start) / FR_PAGE;
}

static inline size_t fr_rule_index(uintptr_t address)
{
	/* Adding one undoes the walker's subtraction, which takes both off its critical path. */
	return (FR_INSTRUCTION_ALIGN == 1 ? address + 1 : address / FR_INSTRUCTION_ALIGN) %
	       FR_RULES_FRONT;
}

fr_rule fr_rules_find_behind(size_t index, uint64_t tag);

/* FR_RULE_MISSING if it is not there. The image must be `certain`. */
static inline fr_rule fr_rules_find(const struct fr_image *image, uintptr_t address)
{
	size_t index = fr_rule_index(address);
	uint64_t slot = atomic_load_explicit(&fr_rules_front[index], memory_order_relaxed);
	uint64_t tag = fr_rule_tag(image, address);

	return FR_LIKELY(slot >> 32 == tag) ? (fr_rule)slot : fr_rules_find_behind(index, tag);
}

void fr_rules_keep(const struct fr_image *image, uintptr_t address, fr_rule rule);

fr_rule fr_rule_from_row(const struct fr_fde *fde, const struct fr_row *row);

#endif
