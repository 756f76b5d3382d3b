/* checkpoint/unwind/demangle.c - see demangle.h. */
#include "checkpoint/unwind/demangle.h"

#include "storage/text.h"

#include <string.h>

/* Or libiberty.h declares basename() again, differently from glibc. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <libiberty/safe-ctype.h>

#define CONTROL _sch_iscntrl
#define MARK (_sch_isprint | _sch_ispunct)
#define LETTER (_sch_isprint | _sch_isidst)

/* The classes of ASCII, which the Rust demangler looks up. Left undefined, the table would bring in
 * libiberty's safe-ctype.o, whose licence lacks the demanglers' permission to link. Weak and
 * complete, for a host that links us statically beside other parts of libiberty. */
/* clang-format off */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) const unsigned short _sch_istable[256] = {
	[0]            = CONTROL | _sch_isnvsp,
	[1 ... 8]      = CONTROL,
	['\t']         = CONTROL | _sch_isspace | _sch_isnvsp | _sch_isblank,
	['\n']         = CONTROL | _sch_isspace | _sch_isvsp,
	['\v' ... '\f'] = CONTROL | _sch_isspace | _sch_isnvsp,
	['\r']         = CONTROL | _sch_isspace | _sch_isvsp,
	[14 ... 31]    = CONTROL,
	[' ']          = _sch_isprint | _sch_isspace | _sch_isnvsp | _sch_isblank,
	['!' ... '/']  = MARK,
	['0' ... '9']  = _sch_isprint | _sch_isdigit | _sch_isxdigit,
	[':' ... '@']  = MARK,
	['A' ... 'F']  = LETTER | _sch_isupper | _sch_isxdigit,
	['G' ... 'Z']  = LETTER | _sch_isupper,
	['[' ... '^']  = MARK,
	['_']          = MARK | _sch_isidst,
	['`']          = MARK,
	['a' ... 'f']  = LETTER | _sch_islower | _sch_isxdigit,
	['g' ... 'z']  = LETTER | _sch_islower,
	['{' ... '~']  = MARK,
	[127]          = CONTROL,
};
/* clang-format on */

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
