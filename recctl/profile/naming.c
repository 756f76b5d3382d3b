/* recctl/profile/naming.c - see naming.h. */
#include "recctl/profile/naming.h"

#include "checkpoint/unwind/demangle.h"
#include "recctl/output/put.h"
#include "recctl/profile/style.h"

#include <stdlib.h>

/* Or libiberty.h declares basename() again, differently from glibc. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#define DEMANGLED_MAX 4096

static const char *java_primitive(char letter)
{
	static const char letters[] = "BCDFIJSZV";
	static const char *const names[] = { "byte", "char",  "double",	 "float", "int",
					     "long", "short", "boolean", "void" };
	const char *found = letter ? strchr(letters, letter) : NULL;

	return found ? names[found - letters] : NULL;
}

static void put_java_class(struct fr_bytes *out, const char *name, size_t length, bool brief)
{
	size_t start = 0;

	/* A digit after the separator begins a hidden class's suffix: Main$$Lambda/0x7f00. */
	for (size_t i = 0; brief && i + 1 < length; i++)
		if ((name[i] == '/' || name[i] == '.') && (name[i + 1] < '0' || name[i + 1] > '9'))
			start = i + 1;
	for (size_t i = start; i < length; i++)
		put_char(out, (char)(name[i] == '/' ? '.' : name[i]));
}

/* One type of a descriptor. Returns its end, which is past `at`. */
static const char *put_descriptor(struct fr_bytes *out, const char *at, const char *end, bool brief)
{
	size_t dimensions = 0;

	for (; at < end && *at == '['; at++)
		dimensions++;
	if (at < end && java_primitive(*at)) {
		put(out, java_primitive(*at++));
	} else if (at < end) {
		const char *name = at + (*at == 'L'), *stop = memchr(at, ';', (size_t)(end - at));

		put_java_class(out, name, (size_t)((stop ? stop : end) - name), brief);
		at = stop ? stop + 1 : end;
	}
	while (dimensions--)
		put(out, "[]");
	return at;
}

void put_java_type(struct fr_bytes *out, const char *name, size_t length, bool brief)
{
	if (length && *name == '[')
		put_descriptor(out, name, name + length, brief);
	else
		put_java_class(out, name, length, brief);
}

/* From java/util/HashMap.get(Ljava/lang/Object;)Ljava/lang/Object; */
static void put_java_method(struct fr_bytes *out, const char *raw, unsigned bits)
{
	const char *open = strchrnul(raw, '('), *close = strchrnul(open, ')');
	const char *dot = memrchr(raw, '.', (size_t)(open - raw));

	if (dot)
		put_java_type(out, raw, (size_t)(dot - raw), bits & STYLE_SHORT);
	raw = dot ? dot : raw;
	put_bytes(out, raw, (size_t)(open - raw));
	if (!(bits & STYLE_SIGNATURE) || !*open)
		return;
	put_char(out, '(');
	for (const char *at = open + 1; at < close;) {
		put(out, at == open + 1 ? "" : ", ");
		at = put_descriptor(out, at, close, bits & STYLE_SHORT);
	}
	put_char(out, ')');
}

void put_demangled(struct fr_bytes *out, const char *symbol)
{
	char plain[DEMANGLED_MAX];

	put(out, fr_demangle(symbol, plain, sizeof(plain)) ? plain : symbol);
}

bool is_unnamed(const char *function)
{
	return !strncmp(function, "0x", 2) &&
	       !function[2 + strspn(function + 2, "0123456789abcdef")];
}

static bool is_word(char c)
{
	return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/* The length of "operator<<" and the like, whose brackets open nothing; or 0. */
static size_t operator_length(const char *name, const char *at)
{
	if (strncmp(at, "operator", 8) != 0 || (at > name && is_word(at[-1])) || is_word(at[8]))
		return 0;
	return 8 + (strncmp(at + 8, "()", 2) ? strspn(at + 8, "<>=-") : 2);
}

/* Leaves the function and the scope that it is in. Of Rust's <a::T as b::Trait>::f, T::f. */
static void put_short(struct fr_bytes *out, const char *name)
{
	size_t start = out->size, last = start, before_last = start, angles = 0, others = 0;
	bool self = *name == '<';

	for (const char *at = name + self; *at; at++) {
		size_t length = operator_length(name, at);

		if (length) {
			put_bytes(out, at, angles ? 0 : length);
			at += length - 1;
		} else if (*at == '<' || (self && !angles && !strncmp(at, " as ", 4))) {
			self &= *at == '<';
			angles++;
		} else if (*at == '>' && (angles || self) && at[-1] != '-') {
			self &= angles > 0;
			angles -= angles > 0;
		} else if (!angles && !others && at[0] == ':' && at[1] == ':') {
			put(out, "::");
			at++;
			before_last = last;
			last = out->size;
		} else if (!angles) {
			others += *at == '(' || *at == '{';
			others -= others && (*at == ')' || *at == '}');
			put_char(out, *at);
		}
	}
	if (out->size == start) {
		put(out, name);
		return;
	}
	memmove(out->data + start, out->data + before_last, out->size - before_last);
	out->size -= before_last - start;
	while (out->size > start + 1 && out->data[out->size - 1] == ' ')
		out->size--;
}

static void append(const char *piece, size_t length, void *out)
{
	if (((struct fr_bytes *)out)->size < DEMANGLED_MAX)
		put_bytes(out, piece, length);
}

/* Only C++ has the parameters in the symbol. A short name gets what follows the bare one. */
static void put_native(struct fr_bytes *out, const struct stack_frame *frame, unsigned bits)
{
	struct fr_bytes full = { 0 }, rust = { 0 };
	const char *after = "";

	if ((bits & STYLE_SIGNATURE) &&
	    !rust_demangle_callback(frame->mangled, DMGL_NO_OPTS, append, &rust) &&
	    cplus_demangle_v3_callback(frame->mangled, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP,
				       append, &full)) {
		put_char(&full, '\0');
		after = strstr((const char *)full.data, frame->function);
		after = after ? after + strlen(frame->function) : "";
	}
	if (bits & STYLE_SHORT)
		put_short(out, frame->function);
	else
		put(out, frame->function);
	put(out, after);
	fr_bytes_free(&full);
	fr_bytes_free(&rust);
}

static void put_line(struct fr_bytes *out, const struct stack_frame *frame)
{
	const char *slash = strrchr(frame->file, '/');

	put(out, *frame->file ? " (" : "");
	put(out, slash ? slash + 1 : frame->file);
	put_char(out, ':');
	put_signed(out, frame->line);
	put(out, *frame->file ? ")" : "");
}

void put_label(struct fr_bytes *out, const struct stack_frame *frame, unsigned bits)
{
	static const char *const suffixes[FRAME_ABSENT + 1] = {
		[FRAME_INLINED] = "_[i]",
		[FRAME_GENERATED] = "_[j]",
		[FRAME_KERNEL] = "_[k]",
	};

	/* An address means nothing without its module. */
	if (frame->module && ((bits & STYLE_LIBRARY) || is_unnamed(frame->function))) {
		put(out, frame->module->name);
		put_char(out, '`');
	}
	if (bits & STYLE_MANGLED)
		put(out, frame->mangled);
	else if (frame->kind == FRAME_TYPE)
		put_java_type(out, frame->mangled, strlen(frame->mangled), bits & STYLE_SHORT);
	else if (frame->java)
		put_java_method(out, frame->mangled, bits);
	else if (frame->kind == FRAME_NATIVE || frame->kind == FRAME_INLINED)
		put_native(out, frame, bits);
	else
		put(out, frame->function);
	if ((bits & STYLE_LINE) && frame->line)
		put_line(out, frame);
	if ((bits & STYLE_KIND) && suffixes[frame->kind])
		put(out, suffixes[frame->kind]);
}
