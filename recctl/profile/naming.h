/* recctl/profile/naming.h - spells the names of functions and of Java's types.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_NAMING_H
#define RECCTL_NAMING_H

#include "recctl/profile/frame.h"
#include "storage/memory.h"

/* [B as byte[], java/util/Map as java.util.Map. `brief` leaves out the package. */
void put_java_type(struct fr_bytes *out, const char *name, size_t length, bool brief);

/* A symbol without parameters or hash; as it is, if it is not mangled. */
void put_demangled(struct fr_bytes *out, const char *symbol);

/* Whether the function is known only by its address. */
bool is_unnamed(const char *function);

/* The frame's label, from its other members. `bits` are style bits. */
void put_label(struct fr_bytes *out, const struct stack_frame *frame, unsigned bits);

#endif
