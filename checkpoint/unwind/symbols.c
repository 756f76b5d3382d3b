/* checkpoint/unwind/symbols.c - see symbols.h. */
#include "checkpoint/unwind/symbols.h"

#include "checkpoint/unwind/debug_file.h"
#include "storage/sort.h"
#include "storage/text.h"

#include <errno.h>
#include <string.h>

#define DEBUG_ROOT "/usr/lib/debug"
#define NAME_MAX_BYTES 4096
#define BATCH 512
/* Bounds the time and memory that a file's claims can cost. */
#define SYMBOLS_MAX ((uint64_t)1 << 24)
/* How many symbols to look back through: aliases, and functions inside a larger one. */
#define NEIGHBOURS_MAX 64
#define NESTED_MAX 8

struct function {
	uint64_t start;
	uint32_t size;
	uint32_t name : 31; /* Its offset among the names. */
	uint32_t local : 1;
};

/* Of one module. Both arrays are of struct function, in the order of their addresses. */
struct table {
	struct fr_bytes named;
	struct fr_bytes unnamed; /* By .eh_frame: only those that were asked about. */
	uint64_t stamp;		 /* Of the file that has the names; 0 while none was read. */
	uint64_t names_at, names_size;
	char path[FR_DEBUG_PATH_MAX]; /* Of that file; empty for the vDSO. */
};

struct fr_symbols_state {
	struct table *tables[FR_MODULES_MAX];
	struct fr_elf_file own;
	struct fr_debug_file debug;
	Elf64_Sym batch[BATCH];
	char name[NAME_MAX_BYTES], rival[NAME_MAX_BYTES];
};

static bool is_function(const Elf64_Sym *symbol)
{
	unsigned type = ELF64_ST_TYPE(symbol->st_info);

	/* Assembly often gives a size and no type. */
	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
	       symbol->st_size && symbol->st_size <= UINT32_MAX && symbol->st_name &&
	       symbol->st_name <= INT32_MAX && symbol->st_shndx != SHN_UNDEF &&
	       symbol->st_shndx != SHN_ABS;
}

static bool collect(struct fr_symbols_state *state, const struct fr_file *file,
		    const Elf64_Shdr *symbols, struct fr_bytes *out)
{
	size_t total = FR_MIN(symbols->sh_size / sizeof(Elf64_Sym), SYMBOLS_MAX);

	/* At once, since pages that stay empty cost nothing. */
	fr_bytes_room(out, total * sizeof(struct function));
	for (size_t done = 0; done < total; done += BATCH) {
		size_t count = FR_MIN(total - done, BATCH);

		if (!fr_file_read(file, symbols->sh_offset + done * sizeof(Elf64_Sym), state->batch,
				  count * sizeof(Elf64_Sym)))
			return false;
		for (const Elf64_Sym *symbol = state->batch; count--; symbol++) {
			struct function function = { symbol->st_value, (uint32_t)symbol->st_size,
						     symbol->st_name & INT32_MAX,
						     ELF64_ST_BIND(symbol->st_info) == STB_LOCAL };

			if (is_function(symbol))
				fr_bytes_append(out, &function, sizeof(function));
		}
	}
	fr_sort_by_first_word(out->data, out->size / sizeof(struct function),
			      sizeof(struct function) / sizeof(uint64_t));
	return !out->failed;
}

/* Closes the file. If memory runs out or a read fails, the table stays as it was. */
static void fill(struct fr_symbols_state *state, struct table *table, struct fr_elf_file *elf)
{
	struct fr_bytes named = { 0 };
	Elf64_Shdr symbols, names = { 0 };
	struct fr_text path;
	bool whole = !(fr_elf_symbol_table(elf, SHT_SYMTAB, &symbols, &names) ||
		       fr_elf_symbol_table(elf, SHT_DYNSYM, &symbols, &names)) ||
		     collect(state, &elf->file, &symbols, &named);

	if (!fr_file_close(&elf->file) || !whole) {
		fr_bytes_free(&named);
		return;
	}
	fr_bytes_free(&table->named);
	table->named = named;
	table->stamp = elf->file.stamp;
	table->names_at = names.sh_offset;
	table->names_size = names.sh_size;
	path = fr_text_in(table->path, sizeof(table->path));
	fr_text_add(&path, elf->path ? elf->path : "");
}

/* From the module's own .symtab, else a debug file's, else its .dynsym. */
static void build(struct fr_symbols *symbols, struct table *table, const struct fr_module *module)
{
	struct fr_symbols_state *state = symbols->state;
	struct fr_elf_file *own = fr_elf_open(&state->own, module) ? &state->own : NULL;
	Elf64_Shdr unused[2];

	if (!(own && fr_elf_symbol_table(own, SHT_SYMTAB, &unused[0], &unused[1])) &&
	    fr_debug_file_open(&state->debug, module, own,
			       symbols->debug_root ? symbols->debug_root : DEBUG_ROOT)) {
		if (own)
			fr_file_close(&own->file);
		fill(state, table, &state->debug.elf);
	} else if (own) {
		fill(state, table, own);
	}
}

/* How many functions start at or before the offset. */
static size_t count_up_to(const struct fr_bytes *functions, uint64_t offset)
{
	size_t low = 0, high = functions->size / sizeof(struct function);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (((const struct function *)functions->data)[middle].start <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The last of those that hold the offset, which is the innermost; or NULL. */
static const struct function *holding(const struct fr_bytes *functions, uint64_t offset)
{
	const struct function *all = (const struct function *)functions->data;
	size_t rank = count_up_to(functions, offset);

	for (size_t seen = 0; rank-- && seen < NESTED_MAX; seen++)
		if (offset - all[rank].start < all[rank].size)
			return &all[rank];
	return NULL;
}

/* Into state->rival, without a version suffix. */
static bool read_name(struct fr_symbols_state *state, const struct table *table, uint32_t name)
{
	size_t size;

	if (name >= table->names_size)
		return false;
	size = FR_MIN(table->names_size - name, NAME_MAX_BYTES - 1);
	if (!fr_file_read(&state->own.file, table->names_at + name, state->rival, size))
		return false;
	state->rival[size] = '\0';
	state->rival[strcspn(state->rival, "@")] = '\0';
	return state->rival[0];
}

/* Among aliases the lowest wins: exported, then with fewest underscores in front, then short. */
static uint64_t obscurity(const struct function *function, const char *name)
{
	return (uint64_t)function->local << 32 | strspn(name, "_") << 16 | strlen(name);
}

static const char *best_alias(struct fr_symbols_state *state, const struct table *table,
			      const struct function *last, uint64_t offset)
{
	size_t before = (size_t)(last - (const struct function *)table->named.data);
	uint64_t best = UINT64_MAX;

	for (size_t back = 0; back <= FR_MIN(before, NEIGHBOURS_MAX); back++) {
		const struct function *alias = last - back;
		uint64_t score;

		if (alias->start != last->start)
			break;
		if (offset - alias->start >= alias->size || !read_name(state, table, alias->name))
			continue;
		score = obscurity(alias, state->rival);
		if (score > best || (score == best && strcmp(state->rival, state->name) >= 0))
			continue;
		best = score;
		memcpy(state->name, state->rival, strlen(state->rival) + 1);
	}
	return best == UINT64_MAX ? NULL : state->name;
}

/* False if the table is yet to be built, or its file is no longer what it was. */
static bool find_named(struct fr_symbols_state *state, const struct table *table, uint64_t offset,
		       struct fr_function *out)
{
	const struct function *function = holding(&table->named, offset);
	struct fr_file *file = &state->own.file;
	const char *name;
	bool same;

	if (!function)
		return table->stamp;
	out->start = function->start;
	if (!(table->path[0] ? fr_file_open(file, table->path, true) : fr_vdso_open(file)))
		return false;
	same = file->stamp == table->stamp;
	name = same ? best_alias(state, table, function, offset) : NULL;
	if (!fr_file_close(file) || !same)
		return false;
	out->name = name;
	return true;
}

static void learn_unnamed(struct fr_symbols_state *state, struct table *table,
			  const struct fr_module *module, uint64_t offset)
{
	struct function *place;
	struct fr_span span;
	size_t at;
	bool found;

	if (!fr_elf_open(&state->own, module))
		return;
	found = fr_elf_function(&state->own, offset, &span) && span.size <= UINT32_MAX;
	if (!fr_file_close(&state->own.file) || !found ||
	    !fr_bytes_room(&table->unnamed, sizeof(*place)))
		return;
	at = count_up_to(&table->unnamed, span.address) * sizeof(*place);
	place = (struct function *)(table->unnamed.data + at);
	memmove(place + 1, place, table->unnamed.size - at);
	*place = (struct function){ .start = span.address, .size = (uint32_t)span.size };
	table->unnamed.size += sizeof(*place);
}

bool fr_symbols_start(const struct fr_symbols *symbols, uint32_t number, uint64_t offset,
		      uint64_t *start)
{
	const struct table *table =
		symbols->state && number < FR_MODULES_MAX ? symbols->state->tables[number] : NULL;
	const struct function *function = table ? holding(&table->named, offset) : NULL;

	if (table && !function)
		function = holding(&table->unnamed, offset);
	if (function)
		*start = function->start;
	return function;
}

static struct table *table_of(struct fr_symbols *symbols, uint32_t number)
{
	struct table **table;

	if (!symbols->state)
		symbols->state = fr_pages_alloc(sizeof(*symbols->state));
	if (!symbols->state)
		return NULL;
	table = &symbols->state->tables[number];
	if (!*table)
		*table = fr_pages_alloc(sizeof(**table));
	return *table;
}

void fr_symbols_find(struct fr_symbols *symbols, uint32_t number, const struct fr_module *module,
		     uint64_t offset, struct fr_function *out)
{
	int saved = errno;
	struct table *table = number && number < FR_MODULES_MAX ? table_of(symbols, number) : NULL;

	*out = (struct fr_function){ .start = offset };
	if (table && !find_named(symbols->state, table, offset, out)) {
		build(symbols, table, module);
		find_named(symbols->state, table, offset, out);
	}
	if (table && !out->name && !fr_symbols_start(symbols, number, offset, &out->start)) {
		learn_unnamed(symbols->state, table, module, offset);
		fr_symbols_start(symbols, number, offset, &out->start);
	}
	errno = saved;
}

void fr_symbols_forget(struct fr_symbols *symbols, uint32_t number)
{
	struct table *table = symbols->state ? symbols->state->tables[number] : NULL;

	if (!table)
		return;
	fr_bytes_free(&table->named);
	fr_bytes_free(&table->unnamed);
	fr_pages_free(table, sizeof(*table));
	symbols->state->tables[number] = NULL;
}

void fr_symbols_free(struct fr_symbols *symbols)
{
	for (uint32_t number = 0; symbols->state && number < FR_MODULES_MAX; number++)
		fr_symbols_forget(symbols, number);
	fr_pages_free(symbols->state, sizeof(*symbols->state));
	symbols->state = NULL;
}
