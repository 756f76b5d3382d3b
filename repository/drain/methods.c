/* repository/drain/methods.c - see constants.h. Native frames in Java's terms.
 *
 * A module is a class, a function is a method, and a frame's offset in its module is the bytecode
 * index, so that lines can be looked up later. Keys of classes and of their names follow from
 * the module's number; a method's name has the method's own key.
 */
#include "repository/drain/constants.h"

#include "repository/drain/schema.h"
#include "storage/text.h"

#define DESCRIPTOR_KEY 1u
#define CLASS_KEY(module) ((module) + 2u)
#define FIRST_METHOD_KEY (CLASS_KEY(FR_MODULES_MAX) + 1u)
/* Readers know this frame type by its number and by its name. */
#define NATIVE_FRAME 4
#define NATIVE_FRAME_NAME "C++"
#define NAME_MAX_LENGTH 1024
#define ENTRIES_KEPT FR_MIB
#define FRAMES_KEPT 32768

static const char *const markers[FR_CUTS] = {
	[FR_CUT_UNEXPLAINED] = "[stack pool full]",
	[FR_CUT_TOO_DEEP] = "[truncated: too deep]",
	[FR_CUT_NO_TABLE] = "[truncated: no unwind table]",
	[FR_CUT_BAD_TABLE] = "[truncated: bad unwind table]",
	[FR_CUT_UNREADABLE] = "[truncated: unreadable memory]",
	[FR_CUT_BAD_RETURN] = "[truncated: bad return address]",
};

struct method {
	uint32_t key;
	uint32_t chunk; /* the last to be given it */
	char names[];	/* as shown; then as mangled, or "" if that is the same */
};

static void add_symbol(struct fr_constants *constants, uint32_t key, const char *text)
{
	fr_jfr_add_string(fr_jfr_add_constant(&constants->pools[FR_POOL_SYMBOLS], key), text);
}

static bool read_module(const struct fr_constants *constants, uint32_t number,
			struct fr_module *module)
{
	const struct fr_region *table = &constants->arena->modules;

	return number && fr_modules_read(table->start, table->size, number, module);
}

static void add_module_event(struct fr_constants *constants, const struct fr_module *module,
			     const char *name)
{
	struct fr_bytes *out = &constants->events;
	size_t start = fr_jfr_begin_record(out, FR_ID_MODULE);
	char build_id[2 * sizeof(module->build_id) + 1];
	struct fr_text text = fr_text_in(build_id, sizeof(build_id));

	fr_text_add_hex(&text, module->build_id, module->build_id_size);
	fr_jfr_add_varint(out, (uint64_t)constants->ticks);
	fr_jfr_add_string(out, name);
	fr_jfr_add_string(out, module->path);
	fr_jfr_add_string(out, build_id);
	fr_jfr_add_varint(out, module->bias);
	fr_jfr_add_varint(out, module->start);
	fr_jfr_add_varint(out, module->end);
	fr_jfr_end_record(out, start);
}

static void add_class(struct fr_constants *constants, uint32_t number)
{
	struct fr_methods *methods = &constants->methods;
	const char *name = "[unknown]";
	struct fr_module module;
	struct fr_bytes *out;

	if (methods->statics_chunk != constants->chunk) {
		methods->statics_chunk = constants->chunk;
		add_symbol(constants, DESCRIPTOR_KEY, "()V");
		out = fr_jfr_add_constant(&constants->pools[FR_POOL_FRAME_TYPES], NATIVE_FRAME);
		fr_jfr_add_string(out, NATIVE_FRAME_NAME);
	}
	if (methods->module_chunks[number] == constants->chunk)
		return;
	methods->module_chunks[number] = constants->chunk;
	if (read_module(constants, number, &module)) {
		name = strrchr(module.path, '/') ? strrchr(module.path, '/') + 1 : module.path;
		add_module_event(constants, &module, name);
	}
	add_symbol(constants, CLASS_KEY(number), name);
	out = fr_jfr_add_constant(&constants->pools[FR_POOL_CLASSES], CLASS_KEY(number));
	fr_jfr_add_varint(out, 0); /* loader */
	fr_jfr_add_varint(out, CLASS_KEY(number));
	fr_jfr_add_varint(out, 0); /* package */
	fr_jfr_add_varint(out, 0); /* modifiers */
}

static void add_method(struct fr_constants *constants, struct method *method, uint32_t module)
{
	const char *mangled = method->names + strlen(method->names) + 1;
	struct fr_bytes *out;
	size_t start;

	method->chunk = constants->chunk;
	add_class(constants, module);
	add_symbol(constants, method->key, method->names);
	out = fr_jfr_add_constant(&constants->pools[FR_POOL_METHODS], method->key);
	fr_jfr_add_varint(out, CLASS_KEY(module));
	fr_jfr_add_varint(out, method->key);
	fr_jfr_add_varint(out, DESCRIPTOR_KEY);
	fr_jfr_add_varint(out, 0);   /* modifiers */
	fr_jfr_add_byte(out, false); /* hidden */
	if (!*mangled)
		return;
	out = &constants->events;
	start = fr_jfr_begin_record(out, FR_ID_MANGLED);
	fr_jfr_add_varint(out, (uint64_t)constants->ticks);
	fr_jfr_add_varint(out, method->key);
	fr_jfr_add_string(out, mangled);
	fr_jfr_end_record(out, start);
}

/* Returns the entry's offset plus one, or 0. */
static uint64_t new_method(struct fr_constants *constants, const struct fr_function *function)
{
	struct fr_bytes *entries = &constants->methods.entries;
	char room[NAME_MAX_LENGTH];
	struct fr_text text = fr_text_in(room, sizeof(room));
	const char *shown = room, *mangled = "";
	size_t offset = entries->size, size;
	struct method *method;

	if (!function->name) {
		fr_text_add(&text, "0x");
		fr_text_add_number(&text, function->start, 16, 1);
	} else if (constants->demangle && constants->demangle(function->name, room, sizeof(room))) {
		mangled = function->name;
	} else {
		shown = function->name;
	}
	size = (sizeof(*method) + strlen(shown) + strlen(mangled) + 2 + 3) & ~(size_t)3;
	method = (struct method *)fr_bytes_room(entries, size);
	if (!method)
		return 0;
	entries->size += size;
	method->key = fr_next_key(constants, FR_METHOD_KEYS, FIRST_METHOD_KEY);
	method->chunk = 0;
	memcpy(stpcpy(method->names, shown) + 1, mangled, strlen(mangled) + 1);
	return offset + 1;
}

static uint64_t look_up(struct fr_constants *constants, fr_frame frame, uint32_t number)
{
	struct fr_methods *methods = &constants->methods;
	struct fr_function function = { .start = fr_frame_offset(frame) };
	struct fr_module module;
	uint64_t *known;

	if (number == FR_MODULES_MAX && function.start < FR_CUTS)
		function.name = markers[function.start];
	else if (read_module(constants, number, &module))
		fr_symbols_find(&methods->symbols, number, &module, function.start, &function);
	known = fr_map_at(&methods->by_function, ~((uint64_t)number << 48 | function.start));
	if (known && !*known)
		*known = new_method(constants, &function);
	return known ? *known : 0;
}

void fr_add_frame(struct fr_constants *constants, fr_frame frame, struct fr_bytes *out)
{
	struct fr_methods *methods = &constants->methods;
	uint32_t module = fr_frame_module(frame) <= FR_MODULES_MAX ? fr_frame_module(frame) : 0;
	uint64_t offset = fr_frame_offset(frame), *known;
	struct method *method;

	/* Inverted, since a frame may be 0 and a key may not. */
	known = fr_map_at(&methods->by_frame, ~((uint64_t)module << 48 | offset));
	if (known && !*known)
		*known = look_up(constants, frame, module);
	if (!known || !*known) {
		constants->failed = true;
		return;
	}
	method = (struct method *)(methods->entries.data + *known - 1);
	if (method->chunk != constants->chunk)
		add_method(constants, method, module);
	fr_jfr_add_varint(out, method->key);
	fr_jfr_add_varint(out, 0); /* line */
	fr_jfr_add_varint(out, module % FR_MODULES_MAX && offset <= INT32_MAX ? offset : 0);
	fr_jfr_add_varint(out, NATIVE_FRAME);
}

static void forget_names(struct fr_methods *methods)
{
	fr_map_free(&methods->by_frame);
	fr_map_free(&methods->by_function);
	fr_bytes_free(&methods->entries);
}

void fr_methods_trim(struct fr_methods *methods)
{
	if (methods->entries.size > ENTRIES_KEPT || methods->entries.failed)
		forget_names(methods);
	else if (methods->by_frame.count > FRAMES_KEPT)
		fr_map_free(&methods->by_frame);
}

void fr_methods_free(struct fr_methods *methods)
{
	forget_names(methods);
	fr_symbols_free(&methods->symbols);
}
