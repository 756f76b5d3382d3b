/* recctl/profile/debug.c - see debug.h.
 *
 * Uses libdw below libdwfl, which is the layer that would ask debuginfod. Addresses are the ELF
 * file's own, so no segment or load bias comes into it. Units are found by their own ranges,
 * since clang writes no .debug_aranges.
 */
#include "recctl/profile/debug.h"

#include "recctl/output/put.h"
#include "recctl/profile/locate.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <stdlib.h>

#define NESTING_MAX 256

/* Of code: a unit's, a function's or a symbol's. */
struct span {
	uint64_t start;
	uint64_t end;
	uint64_t reach; /* the greatest end up to here, once sorted */
	int rank;	/* among equal starts, the highest wins */
	union {
		size_t unit;
		Dwarf_Die function;
		const char *symbol;
	};
};

struct unit {
	Dwarf_Die lines; /* the skeleton, if the unit is split */
	Dwarf_Die tree;
	bool indexed;
	struct fr_bytes functions;
};

struct build {
	bool sought;
	struct fr_bytes files; /* Elf pointers */
	Dwarf *dwarf;
	Dwarf *shared; /* what dwz moved out of it */
	struct fr_bytes units;
	struct fr_bytes unit_spans;
	struct fr_bytes symbols;
	bool has_symtab;
};

struct debug {
	struct locator locator;
	struct names ids;
	struct fr_bytes builds; /* by id */
	struct fr_bytes calls;
};

static int by_start(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return a->rank - b->rank;
}

static void sort_spans(struct fr_bytes *list)
{
	struct span *spans = (struct span *)list->data;
	size_t count = list->size / sizeof(*spans);

	if (count)
		qsort(spans, count, sizeof(*spans), by_start);
	for (size_t i = 0; i < count; i++)
		spans[i].reach = FR_MAX(spans[i].end, i ? spans[i - 1].reach : 0);
}

static struct span *span_at(const struct fr_bytes *list, uint64_t address)
{
	struct span *spans = (struct span *)list->data;
	size_t low = 0, high = list->size / sizeof(*spans);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (spans[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- && spans[low].reach > address)
		if (spans[low].end > address)
			return &spans[low];
	return NULL;
}

/* Linkers leave the code that they discard at address 0. */
static void add_ranges(struct fr_bytes *list, Dwarf_Die *die, struct span span)
{
	Dwarf_Addr base;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &span.start, &span.end)) > 0;)
		if (span.start)
			put_bytes(list, &span, sizeof(span));
}

static void index_units(struct build *build)
{
	struct unit unit = { 0 };
	Dwarf_CU *at = NULL;
	uint8_t type;

	while (!dwarf_get_units(build->dwarf, at, &at, NULL, &type, &unit.lines, &unit.tree)) {
		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		if (type == DW_UT_compile || !unit.tree.addr)
			unit.tree = unit.lines;
		add_ranges(&build->unit_spans, &unit.lines,
			   (struct span){ .unit = build->units.size / sizeof(unit) });
		put_bytes(&build->units, &unit, sizeof(unit));
	}
	sort_spans(&build->unit_spans);
}

/* Functions lie in namespaces, in classes and, as lambdas, in other functions. */
static void index_functions(struct unit *unit, Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Die die;

	for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			add_ranges(&unit->functions, &die, (struct span){ .function = die });
		if (depth < NESTING_MAX && dwarf_tag(&die) != DW_TAG_inlined_subroutine)
			index_functions(unit, &die, depth + 1);
	}
}

/* Among aliases the public one wins, as in the recorder: read, not __read. */
static void index_symbols(struct build *build, Elf *elf)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
			continue;
		build->has_symtab = true;
		data = elf_getdata(section, NULL);
		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
			const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
			int type = GELF_ST_TYPE(symbol.st_info);
			struct span span = { symbol.st_value, symbol.st_value + symbol.st_size,
					     .symbol = name };

			if (!name || !*name || symbol.st_shndx == SHN_UNDEF ||
			    (type != STT_FUNC && type != STT_GNU_IFUNC))
				continue;
			span.rank = (GELF_ST_BIND(symbol.st_info) != STB_LOCAL) * 256 -
				    (int)FR_MIN(strspn(name, "_"), 255);
			put_bytes(&build->symbols, &span, sizeof(span));
		}
	}
	sort_spans(&build->symbols);
}

static void keep_file(struct build *build, Elf *elf)
{
	put_bytes(&build->files, (const void *)&elf, sizeof(void *));
}

static bool take_file(void *context, Elf *elf)
{
	struct build *build = context;
	Dwarf_CU *first;

	keep_file(build, elf);
	if (!build->has_symtab)
		index_symbols(build, elf);
	if (!build->dwarf)
		build->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (build->dwarf && dwarf_get_units(build->dwarf, NULL, &first, NULL, NULL, NULL, NULL)) {
		dwarf_end(build->dwarf);
		build->dwarf = NULL;
	}
	return build->dwarf != NULL;
}

static bool take_shared(void *context, Elf *elf)
{
	struct build *build = context;

	keep_file(build, elf);
	build->shared = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	return build->shared != NULL;
}

/* Left to itself, libdw would take whatever file has the name. Returns whether all is there. */
static bool link_shared(struct debug *debug, struct build *build)
{
	char wanted[2 * BUILD_ID_MAX + 1], found[2 * BUILD_ID_MAX + 1];
	const char *path;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(build->dwarf, &path, &id);
	Dwarf *beside;

	if (size <= 0)
		return !size;
	spell_build_id(id, (size_t)size, wanted);
	locate(&debug->locator, wanted, path, take_shared, build);
	if (build->shared) {
		dwarf_setalt(build->dwarf, build->shared);
		return true;
	}
	beside = dwarf_getalt(build->dwarf);
	if (beside)
		build_id_of(dwarf_getelf(beside), found);
	return !beside || !strcmp(wanted, found);
}

static struct build *build_of(struct debug *debug, const struct stack_module *module)
{
	size_t number = names_number(&debug->ids, module->build_id, strlen(module->build_id));
	struct build *build = element_at(&debug->builds, number, sizeof(*build));

	if (!build->sought) {
		build->sought = true;
		locate(&debug->locator, module->build_id, module->path, take_file, build);
		if (build->dwarf && link_shared(debug, build))
			index_units(build);
	}
	return build;
}

static const char *symbol_of(Dwarf_Die *die)
{
	static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	const char *symbol = NULL;
	Dwarf_Attribute value;

	for (size_t i = 0; i < FR_COUNT(names) && !symbol; i++)
		symbol = dwarf_formstring(dwarf_attr_integrate(die, names[i], &value));
	return symbol;
}

/* Where an inlined function was called from. */
static void set_call_site(struct debug_call *call, struct unit *unit, Dwarf_Die *inlined)
{
	Dwarf_Attribute value;
	Dwarf_Files *files;
	Dwarf_Word number;

	if (!dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &value), &number))
		call->line = (int64_t)number;
	if (!dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &value), &number) &&
	    !dwarf_getsrcfiles(&unit->lines, &files, NULL))
		call->file = dwarf_filesrc(files, number, NULL, NULL);
}

/* The outermost inlined call at the address within a scope. Not every block states its range. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, Dwarf_Die *found, unsigned depth)
{
	Dwarf_Die die;

	for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) == DW_TAG_inlined_subroutine &&
		    dwarf_haspc(&die, address) > 0) {
			*found = die;
			return true;
		}
		if (dwarf_tag(&die) == DW_TAG_lexical_block && depth < NESTING_MAX &&
		    find_inlined(&die, address, found, depth + 1))
			return true;
	}
	return false;
}

static void add_calls(struct fr_bytes *calls, struct unit *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->lines, address);
	struct debug_call call = { .file = row ? dwarf_linesrc(row, NULL, NULL) : NULL };
	Dwarf_Die chain[NESTING_MAX];
	const struct span *function;
	size_t depth = 1;
	int line;

	if (row && !dwarf_lineno(row, &line))
		call.line = line;
	if (!unit->indexed) {
		unit->indexed = true;
		index_functions(unit, &unit->tree, 0);
		sort_spans(&unit->functions);
	}
	function = span_at(&unit->functions, address);
	if (!function) {
		put_bytes(calls, &call, sizeof(call));
		return;
	}
	chain[0] = function->function;
	while (depth < NESTING_MAX && find_inlined(&chain[depth - 1], address, &chain[depth], 0))
		depth++;
	while (depth--) {
		call.symbol = symbol_of(&chain[depth]);
		put_bytes(calls, &call, sizeof(call));
		call = (struct debug_call){ 0 };
		set_call_site(&call, unit, &chain[depth]);
	}
}

/* gcc splits a function and inlines the part back, which must then be read, not __GI___libc_read.
 */
static void name_holder(struct debug_call *calls, size_t count, const char *symbol)
{
	const char *own = calls[count - 1].symbol;

	if (count > 1 && own && calls[count - 2].symbol && !strcmp(calls[count - 2].symbol, own) &&
	    !strchr(symbol, '.'))
		calls[count - 2].symbol = symbol;
	calls[count - 1].symbol = symbol;
}

size_t debug_find(struct debug *debug, const struct stack_module *module, uint64_t address,
		  const struct debug_call **calls)
{
	struct build *build = build_of(debug, module);
	const struct span *unit = span_at(&build->unit_spans, address);
	const struct span *symbol = span_at(&build->symbols, address);
	size_t count;

	fr_bytes_clear(&debug->calls);
	if (unit)
		add_calls(&debug->calls, (struct unit *)build->units.data + unit->unit, address);
	count = FR_MAX(debug->calls.size / sizeof(**calls), symbol != NULL);
	if (symbol) {
		element_at(&debug->calls, count - 1, sizeof(**calls));
		name_holder((struct debug_call *)debug->calls.data, count, symbol->symbol);
	}
	*calls = (const struct debug_call *)debug->calls.data;
	return count;
}

struct debug *debug_open(const char *const *dirs)
{
	struct debug *debug = must(calloc(1, sizeof(*debug)));

	debug->locator.dirs = dirs;
	return debug;
}

static void free_build(struct build *build)
{
	for (size_t i = 0; i < build->units.size / sizeof(struct unit); i++)
		fr_bytes_free(&((struct unit *)build->units.data)[i].functions);
	dwarf_end(build->dwarf);
	dwarf_end(build->shared);
	for (size_t i = 0; i < build->files.size / sizeof(void *); i++)
		elf_end(((Elf **)build->files.data)[i]);
	fr_bytes_free(&build->files);
	fr_bytes_free(&build->units);
	fr_bytes_free(&build->unit_spans);
	fr_bytes_free(&build->symbols);
}

void debug_close(struct debug *debug)
{
	for (size_t i = 0; i < debug->ids.count; i++)
		free_build((struct build *)debug->builds.data + i);
	locator_free(&debug->locator);
	names_free(&debug->ids);
	fr_bytes_free(&debug->builds);
	fr_bytes_free(&debug->calls);
	free(debug);
}
