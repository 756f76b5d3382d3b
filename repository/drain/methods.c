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
/* Class 1 and symbol 2 are those of profiles.c. */
#define CLASS_KEY(module) ((module) + 3u)
#define FIRST_METHOD_KEY (CLASS_KEY(FR_GENERATED) + 1u)
/* Readers know a frame type by its number and by its name. */
#define GENERATED_FRAME 1
#define GENERATED_FRAME_NAME "JIT compiled"
#define NATIVE_FRAME 4
#define NATIVE_FRAME_NAME "C++"

static void add_symbol(struct fr_constants *constants, uint32_t key, const char *text)
{
	fr_jfr_add_string(fr_jfr_add_constant(&constants->pools[FR_POOL_SYMBOLS], key), text);
}

static void add_frame_type(struct fr_constants *constants, uint32_t key, const char *name)
{
	fr_jfr_add_string(fr_jfr_add_constant(&constants->pools[FR_POOL_FRAME_TYPES], key), name);
}

static bool read_module(const struct fr_constants *constants, uint32_t number,
			struct fr_module *module)
{
	const struct fr_region *table = &constants->arena->modules;

	return number && fr_modules_read(table->start, table->size, number, module);
}

static void add_module_event(struct fr_constants *constants, const struct fr_module *module,
			     uint32_t number, const char *name)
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
	fr_jfr_add_varint(out, CLASS_KEY(number));
	fr_jfr_end_record(out, start);
}

static void add_class(struct fr_constants *constants, uint32_t number)
{
	struct fr_methods *methods = &constants->methods;
	const char *name = number == FR_GENERATED ? "[generated]" : "[unknown]";
	struct fr_module module;
	struct fr_bytes *out;

	if (methods->statics_chunk != constants->chunk) {
		methods->statics_chunk = constants->chunk;
		add_symbol(constants, DESCRIPTOR_KEY, "()V");
		add_frame_type(constants, NATIVE_FRAME, NATIVE_FRAME_NAME);
	}
	if (methods->module_chunks[number] == constants->chunk)
		return;
	methods->module_chunks[number] = constants->chunk;
	if (number == FR_GENERATED)
		add_frame_type(constants, GENERATED_FRAME, GENERATED_FRAME_NAME);
	if (read_module(constants, number, &module)) {
		name = strrchr(module.path, '/') ? strrchr(module.path, '/') + 1 : module.path;
		add_module_event(constants, &module, number, name);
	}
	add_symbol(constants, CLASS_KEY(number), name);
	out = fr_jfr_add_constant(&constants->pools[FR_POOL_CLASSES], CLASS_KEY(number));
	fr_jfr_add_varint(out, 0); /* loader */
	fr_jfr_add_varint(out, CLASS_KEY(number));
	fr_jfr_add_varint(out, 0); /* package */
	fr_jfr_add_varint(out, 0); /* modifiers */
}

static void add_method(struct fr_constants *constants, struct fr_method *method)
{
	const char *mangled = method->names + strlen(method->names) + 1;
	struct fr_bytes *out;
	size_t start;

	method->chunk = constants->chunk;
	add_class(constants, method->module);
	add_symbol(constants, method->key, method->names);
	out = fr_jfr_add_constant(&constants->pools[FR_POOL_METHODS], method->key);
	fr_jfr_add_varint(out, CLASS_KEY(method->module));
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

void fr_add_frame(struct fr_constants *constants, fr_frame frame, struct fr_bytes *out)
{
	fr_frame original = fr_frame_unaliased(constants, frame);
	struct fr_method *method = fr_function_of(constants, original);
	uint64_t offset = fr_frame_offset(original);

	if (!method) {
		constants->failed = true;
		return;
	}
	if (!method->key)
		method->key = fr_next_key(constants, FR_METHOD_KEYS, FIRST_METHOD_KEY);
	if (method->chunk != constants->chunk)
		add_method(constants, method);
	fr_jfr_add_varint(out, method->key);
	fr_jfr_add_varint(out, 0); /* line */
	fr_jfr_add_varint(out, method->module % FR_GENERATED && offset <= INT32_MAX ? offset : 0);
	fr_jfr_add_varint(out, method->module == FR_GENERATED ? GENERATED_FRAME : NATIVE_FRAME);
}

void fr_methods_trim(struct fr_methods *methods, uint32_t chunk)
{
	fr_functions_age(&methods->functions, chunk);
	for (uint32_t number = 1; number < FR_MODULES_MAX; number++)
		if (chunk - methods->module_chunks[number] == FR_AGE_MAX + 1)
			fr_symbols_forget(&methods->functions.symbols, number);
}
