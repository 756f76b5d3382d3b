/* storage/distance.h - how far apart two words are, to suggest the one that was meant.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_DISTANCE_H
#define FR_DISTANCE_H

#include <stddef.h>

/* Bytes beyond this many are not compared: each counts as one edit. */
#define FR_DISTANCE_COMPARED 128

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn a into b,
 * whatever the case of ASCII letters. */
size_t fr_distance(const char *a, const char *b);

#endif
