/* repository/drain/functions.c - see functions.h.
 *
 * A function's identity is its module and start. Generated code is known by its name instead, so
 * that it stays one function when it is moved or compiled again.
 */
#include "repository/drain/constants.h"
#include "storage/hash.h"
#include "storage/text.h"

#include <errno.h>
#include <unistd.h>

#define NAME_MAX_LENGTH 1024
/* Forgetting a frame costs only a search in memory. */
#define FRAMES_KEPT 32768
#define SWEEP_EVERY 16

static const char *const markers[FR_CUTS] = {
	[FR_CUT_UNEXPLAINED] = "[stack pool full]",
	[FR_CUT_TOO_DEEP] = "[truncated: too deep]",
	[FR_CUT_NO_TABLE] = "[truncated: no unwind table]",
	[FR_CUT_BAD_TABLE] = "[truncated: bad unwind table]",
	[FR_CUT_UNREADABLE] = "[truncated: unreadable memory]",
	[FR_CUT_BAD_RETURN] = "[truncated: bad return address]",
};

/* Inverted, since a frame may be 0 and a key may not. */
static uint64_t identity_of(uint32_t module, uint64_t offset)
{
	return ~((uint64_t)module << FR_FRAME_OFFSET_BITS | offset);
}

static struct fr_method *entry_at(const struct fr_bytes *entries, size_t offset)
{
	return (struct fr_method *)(entries->data + offset);
}

static uint64_t new_entry(struct fr_constants *constants, uint64_t identity, uint32_t module,
			  const struct fr_function *function)
{
	struct fr_bytes *entries = &constants->methods.functions.entries;
	char room[NAME_MAX_LENGTH];
	struct fr_text text = fr_text_in(room, sizeof(room));
	const char *shown = room, *mangled = "";
	size_t offset = entries->size, size;
	struct fr_method *method;

	if (!function->name) {
		fr_text_add(&text, "0x");
		fr_text_add_number(&text, function->start, 16, 1);
	} else if (constants->demangle && constants->demangle(function->name, room, sizeof(room))) {
		mangled = function->name;
	} else {
		shown = function->name;
	}
	size = (sizeof(*method) + strlen(shown) + strlen(mangled) + 2 + 7) & ~(size_t)7;
	method = (struct fr_method *)fr_bytes_room(entries, size);
	if (!method)
		return 0;
	entries->size += size;
	*method = (struct fr_method){ identity, (uint32_t)size, module, 0, 0 };
	memcpy(stpcpy(method->names, shown) + 1, mangled, strlen(mangled) + 1);
	return offset + 1;
}

/* Each of these returns an entry's offset plus one, or 0. */
static uint64_t intern(struct fr_constants *constants, uint64_t identity, uint32_t module,
		       const struct fr_function *function)
{
	uint64_t *known = fr_map_at(&constants->methods.functions.by_identity, identity);

	if (known && !*known && function)
		*known = new_entry(constants, identity, module, function);
	return known ? *known : 0;
}

static uint64_t look_up(struct fr_constants *constants, uint32_t number, uint64_t offset)
{
	const struct fr_region *table = &constants->arena->modules;
	struct fr_symbols *symbols = &constants->methods.functions.symbols;
	struct fr_function function = { .start = offset };
	struct fr_module module;
	uint64_t start, known = 0;

	if (fr_symbols_start(symbols, number, offset, &start))
		known = intern(constants, identity_of(number, start), number, NULL);
	if (known)
		return known;
	if (number == FR_GENERATED && offset < FR_CUTS)
		function.name = markers[offset];
	else if (number && fr_modules_read(table->start, table->size, number, &module))
		fr_symbols_find(symbols, number, &module, offset, &function);
	return intern(constants, identity_of(number, function.start), number % FR_GENERATED,
		      &function);
}

static uint64_t look_up_generated(struct fr_constants *constants, uint64_t address)
{
	int saved = errno;
	const char *name = fr_perf_map_name(&constants->methods.functions.perf_map, address);

	errno = saved;
	if (!name)
		return look_up(constants, 0, address);
	return intern(constants, fr_hash(name, strlen(name)) | 1, FR_GENERATED,
		      &(struct fr_function){ address, name });
}

/* Once a batch, and only if it has a frame outside all modules. */
static void follow_perf_map(struct fr_constants *constants)
{
	struct fr_functions *functions = &constants->methods.functions;
	struct fr_text path =
		fr_text_in(functions->perf_map.path, sizeof(functions->perf_map.path));
	int saved = errno;

	functions->map_read_at = (uint64_t)constants->ticks + 1;
	fr_text_add(&path, "/tmp/perf-");
	fr_text_add_number(&path, (uint64_t)constants->pid, 10, 1);
	fr_text_add(&path, ".map");
	if (fr_perf_map_update(&functions->perf_map)) {
		functions->maps_replaced++;
		fr_map_free(&functions->by_line);
	}
	errno = saved;
}

static uint64_t line_of(struct fr_constants *constants, uint64_t address)
{
	struct fr_functions *functions = &constants->methods.functions;

	if (functions->map_read_at != (uint64_t)constants->ticks + 1)
		follow_perf_map(constants);
	return fr_perf_map_find(&functions->perf_map, address);
}

struct fr_method *fr_function_of(struct fr_constants *constants, fr_frame frame)
{
	struct fr_functions *functions = &constants->methods.functions;
	uint32_t module = fr_frame_module(frame) <= FR_GENERATED ? fr_frame_module(frame) : 0;
	uint64_t offset = fr_frame_offset(frame);
	uint64_t line = fr_frame_module(frame) ? 0 : line_of(constants, offset);
	uint64_t *known = line ? fr_map_at(&functions->by_line, line)
			       : fr_map_at(&functions->by_frame, identity_of(module, offset));

	if (known && !*known)
		*known = line ? look_up_generated(constants, offset)
			      : look_up(constants, module, offset);
	return known && *known ? entry_at(&functions->entries, *known - 1) : NULL;
}

fr_frame fr_frame_unaliased(struct fr_constants *constants, fr_frame frame)
{
	const struct fr_region *table = &constants->arena->modules;
	struct fr_functions *functions = &constants->methods.functions;
	struct fr_module module;
	fr_frame original;
	int saved = errno;

	if (fr_frame_module(frame) || line_of(constants, frame))
		return frame;
	if (functions->aliases_chunk != constants->chunk && constants->pid == getpid())
		fr_aliases_read(&functions->aliases);
	functions->aliases_chunk = constants->chunk;
	errno = saved;
	original = fr_aliases_find(&functions->aliases, frame);
	return original && fr_modules_read(table->start, table->size, fr_frame_module(original),
					   &module)
		       ? original
		       : frame;
}

uint64_t fr_functions_salt(struct fr_constants *constants, const fr_frame *frames, size_t count,
			   uint64_t hash)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t line = fr_frame_module(frames[i]) ? 0 : line_of(constants, frames[i]);

		if (line)
			hash = fr_hash_mix(hash,
					   constants->methods.functions.maps_replaced << 48 | line);
	}
	return hash;
}

static void forget_frames(struct fr_functions *functions)
{
	fr_map_free(&functions->by_frame);
	fr_map_free(&functions->by_line);
}

/* How many chunks back the entries to keep were last used; 0 if that is all of them. */
static uint32_t age_to_keep(const struct fr_bytes *entries, uint32_t chunk)
{
	size_t sizes[FR_AGE_MAX + 1] = { 0 }, kept = 0;
	uint32_t age = 0;

	for (size_t at = 0; at < entries->size; at += entry_at(entries, at)->size)
		if (chunk - entry_at(entries, at)->chunk <= FR_AGE_MAX)
			sizes[chunk - entry_at(entries, at)->chunk] += entry_at(entries, at)->size;
	while (age < FR_AGE_MIN || (age < FR_AGE_MAX && kept + sizes[age + 1] <= FR_NAMES_KEPT))
		kept += sizes[++age];
	return kept == entries->size && !entries->failed ? 0 : age;
}

/* What there is no memory for is forgotten too, which costs it only its key. */
static void keep_younger(struct fr_functions *functions, uint32_t chunk, uint32_t age)
{
	struct fr_bytes old = functions->entries, *kept = &functions->entries;

	*kept = (struct fr_bytes){ 0 };
	forget_frames(functions);
	fr_map_free(&functions->by_identity);
	for (size_t at = 0; at < old.size; at += entry_at(&old, at)->size) {
		const struct fr_method *method = entry_at(&old, at);
		uint64_t *known = chunk - method->chunk <= age
					  ? fr_map_at(&functions->by_identity, method->identity)
					  : NULL;

		if (known && fr_bytes_append(kept, method, method->size))
			*known = kept->size - method->size + 1;
	}
	kept->failed = false;
	fr_bytes_free(&old);
}

void fr_functions_age(struct fr_functions *functions, uint32_t chunk)
{
	const struct fr_bytes *entries = &functions->entries;
	uint32_t age = chunk % SWEEP_EVERY == 0 || entries->size > FR_NAMES_KEPT || entries->failed
			       ? age_to_keep(entries, chunk)
			       : 0;

	if (age)
		keep_younger(functions, chunk, age);
	else if (functions->by_frame.count + functions->by_line.count > FRAMES_KEPT)
		forget_frames(functions);
}

void fr_functions_free(struct fr_functions *functions)
{
	forget_frames(functions);
	fr_map_free(&functions->by_identity);
	fr_bytes_free(&functions->entries);
	fr_symbols_free(&functions->symbols);
	fr_perf_map_free(&functions->perf_map);
	fr_aliases_free(&functions->aliases);
}
