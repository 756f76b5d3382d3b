/* recorder/settings.h - the one grammar of settings, and the one table of their keys.
 *
 *	key=value, key="quoted, value", app.*.threshold=5ms, config=FILE
 *
 * Threads: one fr_settings belongs to one thread at a time.
 * Signals: not safe.
 */
#ifndef FR_SETTINGS_H
#define FR_SETTINGS_H

#include "checkpoint/rules.h"
#include "profiler/knobs.h"
#include "repository/identity.h"
#include "storage/memory.h"

#include <stdio.h>

/* The process that was started to be recorded; any other that inherits this is a descendant. */
#define FR_FIRST_PID_VARIABLE "FLIGHTREC_PID"
/* AddressSanitizer's check is for libraries that hide its functions; ours pass each call on. */
#define FR_ASAN_OPTIONS "verify_asan_link_order=0"
/* ThreadSanitizer would end a forked child for starting a thread, since its parent had ours. */
#define FR_TSAN_OPTIONS "die_after_fork=0"

#define FR_SETTINGS_MAX (16 * FR_KIB)
#define FR_CONFIG_MAX (64 * FR_KIB)
/* Leaves room below PATH_MAX for the names inside. */
#define FR_PATH_SETTING_MAX 3900

enum fr_key {
	FR_KEY_DIR,
	FR_KEY_SERVICE,
	FR_KEY_ARENA,
	FR_KEY_SKIP, /* each name is followed by a slash */
	FR_TEXT_KEYS,
	FR_KEY_MEMORY = FR_TEXT_KEYS,
	FR_KEY_DISK,
	FR_KEY_HISTORY,
	FR_KEY_FLUSH,
	FR_KEY_CHUNK_SIZE,
	FR_KEY_CHUNK_AGE,
	FR_KEY_MAX_SIZE,
	FR_KEY_MAX_AGE,
	FR_KEY_CHILDREN,
	FR_KEY_DUMP_BEFORE,
	FR_KEY_DUMP_AFTER,
	FR_KEY_DUMP_COOLDOWN,
	FR_KEY_DUMP_ON_EXIT,
	FR_KEY_KNOBS, /* from here on, as in enum fr_knob */
	FR_KEYS = FR_KEY_KNOBS + FR_KNOBS
};

enum fr_children {
	FR_CHILDREN_NONE,
	FR_CHILDREN_FORK,
	FR_CHILDREN_ALL
};

struct fr_settings {
	char texts[FR_TEXT_KEYS][PATH_MAX];
	uint64_t numbers[FR_KEYS];
	struct fr_rules rules;
};

void fr_settings_init(struct fr_settings *settings);

/* Applies the pairs in `text`, and those of each config file in its place. On failure, which
 * frec_error() explains, `settings` is left half changed. While `recording`, the keys that are
 * fixed at the start are refused, or in a file passed over; and the environment is not read. */
int fr_settings_parse(struct fr_settings *settings, const char *text, bool recording);

/* Settings without comments or config files, for a process that may be unable to read those. All
 * zero is an empty one; free both members. */
struct fr_expansion {
	struct fr_bytes pairs;
	struct fr_bytes left_out; /* the fixed keys that were passed over, for a message */
};

/* For recctl: as fr_settings_parse(), and adds to the expansion. It may read the environment. */
int fr_settings_expand(struct fr_settings *settings, const char *text, bool recording,
		       struct fr_expansion *expansion);
void fr_settings_add_pair(struct fr_bytes *text, const char *key, const char *value);

/* The pairs as a string that a process will take; or NULL, and says why. */
const char *fr_expansion_text(struct fr_expansion *expansion);

/* Fills in the service and the directory if they are unset, and makes the paths absolute. */
int fr_settings_complete(struct fr_settings *settings);

/* Whether a program of that name is never to record. */
bool fr_settings_skip(const struct fr_settings *settings, const char *name);

/* Where a service records unless it is told. Returns 0, or a negative errno and says why. */
int fr_default_dir(const char *service, char path[PATH_MAX]);

/* All but the paths and the service, in the grammar above. */
void fr_settings_write(const struct fr_settings *settings, FILE *out);

/* Each key with its default and its meaning: as help, or as the rows of the manual's table. */
void fr_settings_describe(FILE *out, bool markdown);

#endif
