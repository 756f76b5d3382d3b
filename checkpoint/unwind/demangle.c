/* checkpoint/unwind/demangle.c - see demangle.h. */
#include "checkpoint/unwind/demangle.h"

#include "storage/text.h"

#include <string.h>

/* Or libiberty.h declares basename() again, differently from glibc. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

struct output {
	struct fr_text text;
	bool cut;
};

static void append(const char *piece, size_t length, void *opaque)
{
	struct output *output = opaque;
	size_t room = output->text.capacity - 1 - output->text.length;

	if (output->cut)
		return;
	output->cut = length > room;
	fr_text_add_bytes(&output->text, piece,
			  output->cut ? fr_text_boundary(piece, room) : length);
}

bool fr_demangle(const char *mangled, char *out, size_t size)
{
	struct output output;

	if (!size || mangled[0] != '_')
		return false;
	/* Rust first: its legacy names are valid C++ names too, with the hash left in. */
	output = (struct output){ .text = fr_text_in(out, size) };
	if (rust_demangle_callback(mangled, DMGL_NO_OPTS, append, &output))
		return true;
	output = (struct output){ .text = fr_text_in(out, size) };
	return cplus_demangle_v3_callback(mangled, DMGL_NO_OPTS, append, &output);
}
