/* tests/fuzz/fuzz.h - what every fuzz target defines, and what it is given.
 *
 * A target is a libFuzzer program. With --seeds=DIR it first writes its seeds there; with files
 * as arguments it runs just those, which is how a finding is repeated.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include "storage/memory.h"

#include <string.h>

/* Each target defines these. fuzz_start() runs once, and calls fuzz_seed() for each seed. */
void fuzz_start(void);
void fuzz_one(const uint8_t *data, size_t size);

void fuzz_seed(const void *data, size_t size);

/* A promise of the product's. Breaking it is a finding. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* A heap block of exactly size + spare bytes, so that the sanitizer sees any overrun. */
void *fuzz_copy(const void *data, size_t size, size_t spare);

/* A directory under TMPDIR that is removed at exit. */
int fuzz_dir(void);
const char *fuzz_dir_path(void);

/* A file without a name. */
int fuzz_memory_file(void);

/* Replaces a file's contents and rewinds it; and replaces `out` with a file's contents. */
void fuzz_fill(int fd, const void *data, size_t size);
void fuzz_load(int fd, struct fr_bytes *out);

#endif
