/* recctl/export/text.c - see text.h. */
#include "recctl/export/text.h"

void put_shown(struct fr_bytes *out, const char *text, size_t length)
{
	size_t start = out->size, plain;

	put_escaped(out, text, length, ESCAPE_PLAIN);
	plain = out->size - start;
	/* Only " and \ are left to escape. With room for all, the text stays where it is. */
	must(fr_bytes_room(out, 2 * plain + 2));
	put_escaped(out, (const char *)out->data + start, plain, ESCAPE_JSON);
	out->size -= plain;
	memmove(out->data + start, out->data + start + plain, out->size - start);
}

static size_t thread_frames(const struct stack *stack)
{
	return stack->depth && stack->frames[stack->depth - 1]->kind == FRAME_THREAD;
}

static bool lacks_mark(const struct stack *stack)
{
	size_t depth = stack->depth - thread_frames(stack);

	return stack->truncated && !(depth && marks_truncation(stack->frames[depth - 1]));
}

size_t shown_depth(const struct stack *stack)
{
	return stack->depth + lacks_mark(stack);
}

const struct stack_frame *shown_frame(const struct stack *stack, size_t index)
{
	static const struct stack_frame mark = {
		.number = SIZE_MAX,
		.label = "[truncated]",
		.kind = FRAME_ABSENT,
		.function = "[truncated]",
		.mangled = "[truncated]",
		.file = "",
	};

	if (lacks_mark(stack) && index >= thread_frames(stack) && index-- == thread_frames(stack))
		return &mark;
	return stack->frames[stack->depth - 1 - index];
}

void put_folded(struct fr_bytes *out, const struct stack *stack)
{
	for (size_t i = 0, depth = shown_depth(stack); i < depth; i++) {
		put(out, i ? ";" : "");
		for (const char *rest = shown_frame(stack, i)->label;; rest++) {
			size_t length = strcspn(rest, ";");

			put_escaped(out, rest, length, ESCAPE_PLAIN);
			rest += length;
			if (!*rest)
				break;
			put(out, "\\x3b");
		}
	}
}
