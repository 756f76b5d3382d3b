/* checkpoint/unwind/symbols.c - see symbols.h. */
#include "checkpoint/unwind/symbols.h"

#include "checkpoint/unwind/elf_file.h"
#include "storage/memory.h"

#include <errno.h>
#include <string.h>

#define NAME_MAX_BYTES 4096
#define BATCH 512
/* Bounds the time and memory that a file's claims can cost. */
#define SYMBOLS_MAX ((uint64_t)1 << 24)
/* How many symbols to look back through: aliases, and functions inside a larger one. */
#define NEIGHBOURS_MAX 64
#define NESTED_MAX 8

/* A module's functions, as positions in its symbol table, in the order of their addresses. */
struct index {
	uint64_t stamp; /* Of the file that it was built from; 0 if it has not been built. */
	uint64_t symbols_at, names_at, names_size;
	uint32_t *order;
	size_t count;
};

struct fr_symbols_state {
	struct fr_elf_file file;
	Elf64_Sym batch[BATCH];
	char name[NAME_MAX_BYTES], rival[NAME_MAX_BYTES];
	struct index indexes[FR_MODULES_MAX];
};

struct function {
	uint64_t start;
	uint32_t position;
} __attribute__((packed));

static bool is_function(const Elf64_Sym *symbol)
{
	unsigned type = ELF64_ST_TYPE(symbol->st_info);

	/* Assembly often gives a size and no type. */
	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
	       symbol->st_size && symbol->st_name && symbol->st_shndx != SHN_UNDEF &&
	       symbol->st_shndx != SHN_ABS;
}

static void sift_down(struct function *heap, size_t at, size_t count)
{
	struct function moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1].start > heap[child].start;
		if (heap[child].start <= moving.start)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

/* Heapsort: no recursion, no more memory, and no input makes it slow. */
static void sort_by_start(struct function *functions, size_t count)
{
	for (size_t at = count / 2; at--;)
		sift_down(functions, at, count);
	while (count > 1) {
		struct function last = functions[--count];

		functions[count] = functions[0];
		functions[0] = last;
		sift_down(functions, 0, count);
	}
}

static bool collect(struct fr_symbols_state *state, uint64_t symbols_at, size_t total,
		    struct function *functions, size_t *count)
{
	for (size_t done = 0; done < total; done += BATCH) {
		size_t batch = FR_MIN(total - done, BATCH);

		if (!fr_elf_read(&state->file, symbols_at + done * sizeof(Elf64_Sym), state->batch,
				 batch * sizeof(Elf64_Sym)))
			return false;
		for (size_t i = 0; i < batch; i++)
			if (is_function(&state->batch[i]))
				functions[(*count)++] = (struct function){ state->batch[i].st_value,
									   (uint32_t)(done + i) };
	}
	return true;
}

static void free_index(struct index *index)
{
	fr_pages_free(index->order, index->count * sizeof(*index->order));
	*index = (struct index){ 0 };
}

/* If memory runs out or a read fails, the index stays unbuilt and the next call tries again. */
static void build_index(struct fr_symbols_state *state, struct index *index)
{
	struct function *functions;
	Elf64_Shdr symbols, names;
	size_t total, count = 0;
	uint32_t *order = NULL;

	free_index(index);
	if (!fr_elf_symbol_table(&state->file, &symbols, &names)) {
		index->stamp = state->file.stamp;
		return;
	}
	total = FR_MIN(symbols.sh_size / sizeof(Elf64_Sym), SYMBOLS_MAX);
	functions = fr_pages_alloc(total * sizeof(*functions));
	if (functions && collect(state, symbols.sh_offset, total, functions, &count) &&
	    (!count || (order = fr_pages_alloc(count * sizeof(*order))))) {
		sort_by_start(functions, count);
		for (size_t i = 0; i < count; i++)
			order[i] = functions[i].position;
		*index = (struct index){ .stamp = state->file.stamp,
					 .symbols_at = symbols.sh_offset,
					 .names_at = names.sh_offset,
					 .names_size = names.sh_size,
					 .order = order,
					 .count = count };
	}
	fr_pages_free(functions, total * sizeof(*functions));
}

static bool read_symbol(const struct fr_symbols_state *state, const struct index *index,
			size_t rank, Elf64_Sym *out)
{
	return fr_elf_read(&state->file, index->symbols_at + index->order[rank] * sizeof(*out), out,
			   sizeof(*out));
}

/* Into state->rival, without a version suffix. */
static bool read_name(struct fr_symbols_state *state, const struct index *index,
		      const Elf64_Sym *symbol)
{
	size_t size;

	if (symbol->st_name >= index->names_size)
		return false;
	size = FR_MIN(index->names_size - symbol->st_name, NAME_MAX_BYTES - 1);
	if (!fr_elf_read(&state->file, index->names_at + symbol->st_name, state->rival, size))
		return false;
	state->rival[size] = '\0';
	state->rival[strcspn(state->rival, "@")] = '\0';
	return state->rival[0];
}

/* Among aliases the lowest wins: exported, then with fewest underscores in front, then short. */
static uint64_t obscurity(const Elf64_Sym *symbol, const char *name)
{
	uint64_t local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;

	return local << 32 | strspn(name, "_") << 16 | strlen(name);
}

/* How many functions start at or before the offset. */
static size_t count_up_to(const struct fr_symbols_state *state, const struct index *index,
			  uint64_t offset)
{
	size_t low = 0, high = index->count;
	Elf64_Sym symbol;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (!read_symbol(state, index, middle, &symbol))
			return 0;
		if (symbol.st_value <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void find_symbol(struct fr_symbols_state *state, const struct index *index, uint64_t offset,
			struct fr_function *out)
{
	size_t rank = count_up_to(state, index, offset);
	uint64_t best = UINT64_MAX;
	Elf64_Sym symbol;

	for (size_t seen = 0; rank && seen < (out->name ? NEIGHBOURS_MAX : NESTED_MAX); seen++) {
		uint64_t score;

		if (!read_symbol(state, index, --rank, &symbol) ||
		    (out->name && symbol.st_value != out->start))
			return;
		if (symbol.st_value > offset || offset - symbol.st_value >= symbol.st_size ||
		    !read_name(state, index, &symbol))
			continue;
		score = obscurity(&symbol, state->rival);
		if (score > best || (score == best && strcmp(state->rival, state->name) >= 0))
			continue;
		best = score;
		memcpy(state->name, state->rival, strlen(state->rival) + 1);
		*out = (struct fr_function){ symbol.st_value, state->name };
	}
}

static void find_in_file(struct fr_symbols_state *state, struct index *index,
			 const struct fr_module *module, uint64_t offset, struct fr_function *out)
{
	struct fr_function found = { 0 };

	if (!fr_elf_open(&state->file, module))
		return;
	if (index->stamp != state->file.stamp)
		build_index(state, index);
	if (index->order)
		find_symbol(state, index, offset, &found);
	if (!found.name)
		found.start = fr_elf_function_start(&state->file, offset);
	if (fr_elf_close(&state->file))
		*out = found;
	else
		free_index(index);
}

void fr_symbols_find(struct fr_symbols *symbols, uint32_t number, const struct fr_module *module,
		     uint64_t offset, struct fr_function *out)
{
	int saved = errno;

	*out = (struct fr_function){ .start = offset };
	if (!number || number >= FR_MODULES_MAX)
		return;
	if (!symbols->state)
		symbols->state = fr_pages_alloc(sizeof(*symbols->state));
	if (symbols->state)
		find_in_file(symbols->state, &symbols->state->indexes[number], module, offset, out);
	errno = saved;
}

void fr_symbols_free(struct fr_symbols *symbols)
{
	if (!symbols->state)
		return;
	for (size_t i = 0; i < FR_MODULES_MAX; i++)
		if (symbols->state->indexes[i].order)
			free_index(&symbols->state->indexes[i]);
	fr_pages_free(symbols->state, sizeof(*symbols->state));
	symbols->state = NULL;
}
