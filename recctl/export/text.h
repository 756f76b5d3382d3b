/* recctl/export/text.h - the spellings that several formats share.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_EXPORT_TEXT_H
#define RECCTL_EXPORT_TEXT_H

#include "recctl/output/escape.h"
#include "recctl/profile/frame.h"

/* A JSON string of the text as a terminal would show it, so that nothing in it is invisible. */
void put_shown(struct fr_bytes *out, const char *text, size_t length);

/* How many frames a stack is shown with, and each of them from the outermost. A truncated stack
 * gets a frame that says so: without it, its outermost frame would pass for a thread's first. */
size_t shown_depth(const struct stack *stack);
const struct stack_frame *shown_frame(const struct stack *stack, size_t index);

/* main;serve;parse, escaped as for a terminal, with a ; in a name as \x3b. */
void put_folded(struct fr_bytes *out, const struct stack *stack);

#endif
