/* tests/fuzz/cfi.c - takes the input for a loaded .eh_frame_hdr and .eh_frame, and steps out of a
 * frame by it. Where a row is short enough to be cached, the cached rule must give the same step.
 */
#include "checkpoint/unwind/expression.h"
#include "checkpoint/unwind/rules.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

/* Where a seed's function starts, counted from its tables. */
#define FUNCTION 0x10000
#define STACK_WORDS 1024
#define SEED_EVERY 128

/* As linkers write it. All offsets count from its start. */
struct index {
	uint8_t version, encodings[3];
	int32_t frames;
	uint32_t count;
	struct {
		int32_t function, entry;
	} rows[];
};

static uintptr_t stack[STACK_WORDS];

static struct fr_registers registers_on_stack(void)
{
	struct fr_registers registers = { .pc = 1, .known = UINT32_MAX };

	for (size_t i = 0; i < FR_REGISTERS; i++)
		registers.value[i] = (uintptr_t)&stack[STACK_WORDS / 2 + i];
	return registers;
}

static void require_same_step(fr_rule rule, const struct fr_registers *after)
{
	struct fr_registers before = registers_on_stack();
	unsigned base = fr_rule_kind(rule) == FR_RULE_FROM_SP ? FR_REG_SP : FR_REG_FP;
	uintptr_t cfa = fr_rule_cfa(rule, before.value[base]);
	uintptr_t slot = fr_rule_return_slot(rule), fp = cfa - fr_rule_fp_slot(rule);

	REQUIRE(after->value[FR_REG_SP] == cfa);
	REQUIRE(after->pc ==
		fr_strip_return_address(slot ? fr_peek(cfa - slot) : before.value[FR_REG_RETURN]));
	if (!(rule & FR_RULE_SAVES_FP))
		REQUIRE(after->value[FR_REG_FP] == before.value[FR_REG_FP]);
	else if (fp - (uintptr_t)stack < sizeof(stack))
		REQUIRE(after->value[FR_REG_FP] == fr_peek(fp));
}

static void step_from(const struct fr_tables *tables, uintptr_t address)
{
	struct fr_window window =
		fr_window_between((uintptr_t)stack, (uintptr_t)(stack + STACK_WORDS));
	struct fr_registers registers = registers_on_stack();
	struct fr_fde fde;
	struct fr_row row;
	uintptr_t value;
	enum fr_step step;
	fr_rule rule;

	if (!fr_fde_find(tables, address, &fde))
		return;
	/* Mutations seldom keep an expression's length right, so any program is tried as one. */
	fr_expression_evaluate(fr_tables_view_memory(tables, fde.program.address, fde.program.size),
			       &registers, &window, &address, &value);
	if (!fr_row_find(tables, &fde, address, &row))
		return;
	rule = fr_rule_from_row(&fde, &row);
	step = fr_row_step(tables, &fde, &row, &window, &registers);
	REQUIRE((step == FR_OUTERMOST) == (fr_rule_kind(rule) == FR_RULE_OUTERMOST));
	if (step != FR_STEPPED)
		return;
	if (fr_rule_kind(rule) <= FR_RULE_FROM_FP)
		require_same_step(rule, &registers);

	/* Again as for an outer frame, of which less is known. */
	registers = registers_on_stack();
	registers.known = FR_SP_AND_FP;
	registers.sp_inexact = address % 2;
	fr_row_step(tables, &fde, &row, &window, &registers);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	static const uintptr_t offsets[] = { 0, 1, 11, 64, 1000 };
	uintptr_t start = (uintptr_t)data;
	struct fr_tables tables = { fr_tables_view_memory, NULL, start, start, start + size };

	for (size_t i = 0; i < FR_COUNT(offsets); i++)
		step_from(&tables, start + FUNCTION + offsets[i]);
}

static size_t append_entry(struct fr_bytes *seed, const uint8_t *entry)
{
	size_t at = seed->size;
	uint32_t length;

	memcpy(&length, entry, sizeof(length));
	REQUIRE(fr_bytes_append(seed, entry, sizeof(length) + length));
	return at;
}

/* Tables of just this FDE and its CIE. */
static void seed_entry(const struct index *index, const uint8_t *fde)
{
	struct fr_bytes seed = { 0 };
	struct index *copy;
	int32_t words[3];
	size_t cie, at;

	memcpy(words, fde, sizeof(words));
	REQUIRE(fr_bytes_append(&seed, index, sizeof(*index) + sizeof(*index->rows)));
	cie = append_entry(&seed, fde + 4 - words[1]);
	at = append_entry(&seed, fde);
	words[1] = (int32_t)(at + 4 - cie);
	words[2] = (int32_t)(FUNCTION - (at + 8));
	memcpy(seed.data + at, words, sizeof(words));
	copy = (struct index *)seed.data;
	copy->count = 1;
	copy->rows[0].function = FUNCTION;
	copy->rows[0].entry = (int32_t)at;
	fuzz_seed(seed.data, seed.size);
	fr_bytes_free(&seed);
}

/* Some of a module's functions, and all that end with an unusual rule. */
static void seed_module(uint32_t number)
{
	const struct fr_module_record *record = fr_image_record(number);
	uintptr_t bias = fr_frame_address((fr_frame)number << FR_FRAME_OFFSET_BITS);
	struct fr_tables tables = { fr_tables_view_memory, NULL, bias + record->eh_frame_hdr,
				    bias + record->tables_start, bias + record->tables_end };
	const struct index *index = (const struct index *)tables.hdr;
	struct fr_fde fde;
	struct fr_row row;

	for (uint32_t i = 0; record->eh_frame_hdr && i < index->count; i++)
		if (fr_fde_find(&tables, tables.hdr + (uintptr_t)index->rows[i].function, &fde) &&
		    fr_row_find(&tables, &fde, fde.start + fde.size - 1, &row) &&
		    (i % SEED_EVERY == 0 || fr_rule_from_row(&fde, &row) == FR_RULE_COMPLEX))
			seed_entry(index, (const uint8_t *)index + index->rows[i].entry);
}

void fuzz_start(void)
{
	uint32_t numbers[32], count;

	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = (uintptr_t)&stack[(i * 7 + 3) % STACK_WORDS];
	REQUIRE(!fr_unwind_init());
	count = fr_modules_note_loaded(numbers, FR_COUNT(numbers));
	REQUIRE(count);
	while (count--)
		seed_module(numbers[count]);
}
