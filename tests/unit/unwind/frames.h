/* tests/unit/unwind/frames.h - frames that a compiler does not write. Each calls its argument. */
#ifndef UNWIND_FRAMES_H
#define UNWIND_FRAMES_H

/* Keeps a frame pointer, and still works when its bytes are copied elsewhere. */
void call_without_table(void (*callback)(void));
extern const char call_without_table_end[];

/* The argument may be NULL. */
void call_without_table_or_frame_pointer(void (*callback)(void));

void call_with_frame_in_other_register(void (*callback)(void));
void call_with_table_that_points_nowhere(void (*callback)(void));
void call_with_table_that_loops(void (*callback)(void));

#endif
