/* repository/drain/functions.h - knows each frame's function, and keeps its name from one chunk to
 * the next until it has gone unused for a while.
 *
 * Threads: one set belongs to one thread.
 * Signals: safe if `demangle` is NULL.
 */
#ifndef FR_DRAIN_FUNCTIONS_H
#define FR_DRAIN_FUNCTIONS_H

#include "checkpoint/unwind/aliases.h"
#include "checkpoint/unwind/perf_map.h"
#include "checkpoint/unwind/symbols.h"
#include "checkpoint/unwind/unwind.h"
#include "storage/map.h"
#include "storage/memory.h"

/* A function is kept for this many chunks after its last use; for as few as FR_AGE_MIN, if the
 * names would otherwise take more than FR_NAMES_KEPT. */
#define FR_AGE_MAX 64u
#define FR_AGE_MIN 4u
#define FR_NAMES_KEPT (2 * FR_MIB)

/* The module of generated code. Frames that have it are no code, but tell why a stack ends. */
#define FR_GENERATED FR_MODULES_MAX
#define FR_MARKER_FRAME(cut) ((fr_frame)FR_GENERATED << FR_FRAME_OFFSET_BITS | (cut))
#define FR_OVERFLOW_FRAME FR_MARKER_FRAME(FR_CUT_UNEXPLAINED)

typedef bool fr_demangler(const char *mangled, char *out, size_t size);

struct fr_method {
	uint64_t identity;
	uint32_t size;	 /* of this entry */
	uint32_t module; /* 0 if unknown */
	uint32_t key;	 /* these two are the caller's, and 0 at first */
	uint32_t chunk;	 /* the last to use it */
	char names[];	 /* as shown; then as mangled, or "" if that is the same */
};

/* All zero is empty. The maps give an entry's offset plus one. */
struct fr_functions {
	struct fr_bytes entries;
	struct fr_map by_identity, by_frame, by_line;
	struct fr_symbols symbols;
	struct fr_perf_map perf_map;
	struct fr_aliases aliases;
	uint32_t aliases_chunk; /* the last in which they were read */
	uint64_t maps_replaced;
	uint64_t map_read_at; /* the batch's ticks, plus one */
};

struct fr_constants;

/* Valid until the next call; NULL if memory ran out. */
struct fr_method *fr_function_of(struct fr_constants *constants, fr_frame frame);

/* The frame itself; or, if it lies in a second mapping of a module's code, that module's frame. */
fr_frame fr_frame_unaliased(struct fr_constants *constants, fr_frame frame);

/* Changes a stack's hash with the names of its generated code, whose addresses get reused. */
uint64_t fr_functions_salt(struct fr_constants *constants, const fr_frame *frames, size_t count,
			   uint64_t hash);

/* As `chunk` begins. */
void fr_functions_age(struct fr_functions *functions, uint32_t chunk);
void fr_functions_free(struct fr_functions *functions);

#endif
