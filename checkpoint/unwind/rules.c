/* checkpoint/unwind/rules.c - see rules.h. */
#include "checkpoint/unwind/rules.h"

#define WAYS 4
#define BUCKETS 4096
#define WORD ((int32_t)sizeof(uintptr_t))

_Static_assert((uint64_t)FR_MODULES_MAX << FR_IMAGE_PAGE_BITS <= (uint64_t)1 << 32,
	       "a tag must fit in half a slot");
_Static_assert(BUCKETS % FR_PAGE == 0 && FR_RULES_FRONT % BUCKETS == 0,
	       "a bucket must tell the address within the page");

_Atomic uint64_t fr_rules_front[FR_RULES_FRONT];
static _Alignas(32) _Atomic uint64_t buckets[BUCKETS][WAYS];
static _Atomic unsigned evictions;

fr_rule fr_rules_find_behind(size_t index, uint64_t tag)
{
	for (size_t way = 0; way < WAYS; way++) {
		uint64_t slot =
			atomic_load_explicit(&buckets[index % BUCKETS][way], memory_order_relaxed);

		if (slot >> 32 == tag)
			return (fr_rule)slot;
	}
	return FR_RULE_MISSING;
}

void fr_rules_keep(const struct fr_image *image, uintptr_t address, fr_rule rule)
{
	size_t index = fr_rule_index(address), way = 0;
	_Atomic uint64_t *bucket = buckets[index % BUCKETS];
	uint64_t slot = fr_rule_tag(image, address) << 32 | rule;
	uint64_t old = atomic_exchange_explicit(&fr_rules_front[index], slot, memory_order_relaxed);

	if (!old || old == slot)
		return;
	while (way < WAYS && atomic_load_explicit(&bucket[way], memory_order_relaxed))
		way++;
	if (way == WAYS)
		way = atomic_fetch_add_explicit(&evictions, 1, memory_order_relaxed) % WAYS;
	atomic_store_explicit(&bucket[way], old, memory_order_relaxed);
}

/* How many words below the CFA a register is saved: 0 if it is unchanged, -1 if neither. */
static int32_t slot_of(const struct fr_row *row, unsigned number)
{
	int32_t offset = row->operand[number - FR_FIRST_COLUMN];

	if (fr_row_how(row, number) == FR_SAME)
		return 0;
	if (fr_row_how(row, number) != FR_AT_OFFSET || offset >= 0 || offset % WORD ||
	    offset / WORD < -(int32_t)FR_RULE_SLOT_MAX)
		return -1;
	return -(offset / WORD);
}

fr_rule fr_rule_from_row(const struct fr_fde *fde, const struct fr_row *row)
{
	int32_t return_slot = slot_of(row, FR_REG_RETURN), fp_slot = slot_of(row, FR_REG_FP);
	fr_rule offset = (fr_rule)row->cfa_operand;
	bool slots_fit = FR_HAS_LINK_REGISTER
				 ? !fp_slot || (return_slot && fp_slot == return_slot + 1)
				 : return_slot == 1;

	if (fr_row_how(row, fde->return_column) == FR_UNDEFINED)
		return FR_RULE_OUTERMOST;
	if (fde->signal_frame || fde->return_column != FR_REG_RETURN ||
	    fr_row_how(row, FR_REG_SP) != FR_SAME ||
	    (row->cfa_register != FR_REG_SP && row->cfa_register != FR_REG_FP) ||
	    (offset & ~FR_RULE_OFFSET_MASK) || return_slot < 0 || fp_slot < 0 || !slots_fit)
		return FR_RULE_COMPLEX;
	return (row->cfa_register == FR_REG_SP ? FR_RULE_FROM_SP : FR_RULE_FROM_FP) |
	       (fp_slot ? FR_RULE_SAVES_FP : 0) |
	       (fr_rule)(FR_HAS_LINK_REGISTER ? return_slot : fp_slot) << FR_RULE_SLOT_SHIFT |
	       offset;
}
