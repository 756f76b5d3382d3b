/* recctl/views/functions.c - see functions.h. */
#include "recctl/views/functions.h"

#include "recctl/names.h"

void functions_add(void *context, const struct sample *sample)
{
	struct functions *functions = context;

	if (sample->earlier)
		return;
	functions->samples++;
	functions->squares += (double)sample->weight * (double)sample->weight;
	for (size_t i = 0; i < sample->stack->depth; i++) {
		const struct stack_frame *frame = sample->stack->frames[i];
		struct function *function =
			element_at(&functions->list, frame->label_number, sizeof(*function));

		if (function->last == functions->samples)
			continue;
		function->last = functions->samples;
		function->frame = frame;
		function->total += sample->weight;
		function->self += i ? 0 : sample->weight;
		function->samples += !i;
	}
}
