/* repository/jfr/metadata.h - writes a metadata record: a tree of elements over a string table.
 *
 * Elements are given in order, each with its counts first, then its attributes, then its
 * children.
 *
 * Threads: one builder belongs to one thread.
 * Signals: safe.
 */
#ifndef FR_JFR_METADATA_H
#define FR_JFR_METADATA_H

#include "storage/map.h"
#include "storage/memory.h"

/* All zero is an empty builder. */
struct fr_jfr_metadata {
	struct fr_bytes strings;
	struct fr_bytes tree;
	struct fr_map known; /* hash of a string -> its offset in `strings` and its index */
	uint32_t string_count;
	uint32_t attributes_left;
	uint32_t children;
};

void fr_jfr_element(struct fr_jfr_metadata *metadata, const char *name, uint32_t attributes,
		    uint32_t children);
void fr_jfr_attribute(struct fr_jfr_metadata *metadata, const char *key, const char *value);
void fr_jfr_attribute_number(struct fr_jfr_metadata *metadata, const char *key, uint64_t value);

/* Adds the record to out and leaves an empty builder. The record's id is a hash of the tree:
 * the JDK reads a chunk's schema only if its id differs from the previous chunk's. */
void fr_jfr_add_metadata(struct fr_bytes *out, struct fr_jfr_metadata *metadata, int64_t ticks);

#endif
