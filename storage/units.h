/* storage/units.h - durations and sizes, as people type them.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef FR_UNITS_H
#define FR_UNITS_H

#include <stddef.h>
#include <stdint.h>

/* "90s", "1.5h", "5 min", "1h30m", "0". Returns 0, or -EINVAL with the cause in frec_error(),
 * also for what can be read in two ways: "1M", "1,5h", "1.500s". */
int fr_parse_duration(const char *text, uint64_t *ns);

/* "4096", "64M", "64MiB", "64 mb": every prefix is a power of 1024. Returns as above. */
int fr_parse_size(const char *text, uint64_t *bytes);

/* The shortest exact spelling that the functions above accept. Both return `room`. */
#define FR_UNITS_MAX 32
const char *fr_spell_duration(uint64_t ns, char room[FR_UNITS_MAX]);
const char *fr_spell_size(uint64_t bytes, char room[FR_UNITS_MAX]);

#endif
