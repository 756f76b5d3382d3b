/* checkpoint/unwind/perf_map.h - names generated code from the file that its generator writes for
 * perf: lines of a start, a size and a name, the numbers in hexadecimal.
 *
 * Threads: one fr_perf_map belongs to one thread at a time.
 * Signals: safe, but errno is changed.
 * Memory:  32 bytes for each line that no later one hides, up to the limit in ranges.h. Names stay
 *          in the file.
 *
 * Anyone may put a file into /tmp. It counts only if it is a regular file with one name, and ours
 * or root's.
 */
#ifndef FR_PERF_MAP_H
#define FR_PERF_MAP_H

#include <stdbool.h>
#include <stdint.h>

/* All zero but for the path is empty. */
struct fr_perf_map {
	char path[256];
	struct fr_perf_map_state *state;
};

/* Reads the whole lines that were added since the last call, or all if the file is a new one. What
 * was read stays in force if the file is gone. Returns whether it started afresh. */
bool fr_perf_map_update(struct fr_perf_map *map);

/* A number for the latest line that covers the address, or 0. It is below 2^48, and stands for
 * that line until an update returns true. Makes no system call. */
uint64_t fr_perf_map_find(struct fr_perf_map *map, uint64_t address);

/* That line's name, valid until the next call; NULL if there is none or the file has changed. */
const char *fr_perf_map_name(struct fr_perf_map *map, uint64_t address);

/* Leaves it empty. */
void fr_perf_map_free(struct fr_perf_map *map);

#endif
