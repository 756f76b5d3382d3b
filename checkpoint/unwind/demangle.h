/* checkpoint/unwind/demangle.h - turns C++ and Rust symbols into the names that people wrote.
 *
 * Threads: any.
 * Signals: not safe. libiberty may allocate, and can take over 100 KiB of stack.
 */
#ifndef FR_DEMANGLE_H
#define FR_DEMANGLE_H

#include <stdbool.h>
#include <stddef.h>

/* Writes the qualified name, without parameters or Rust's hash, cut to fit. False, with `out`
 * undefined, if the symbol is not a mangled name. */
bool fr_demangle(const char *mangled, char *out, size_t size);

#endif
