/* repository/dump.h - joins one recording's chunks into a plain JFR file, inside its process.
 *
 * Threads: any.
 * Signals: safe. LZ4 frames are taken apart here, since the library's frame decoder allocates.
 */
#ifndef FR_DUMP_H
#define FR_DUMP_H

#include "repository/folder.h"
#include "storage/clock.h"

#define FR_CRASH_HISTORY (30 * FR_SECOND)
#define FR_CRASH_HISTORY_BYTES (64 * FR_MIB)

/* The chunks up to `last` that cover `span` before its end, within `bytes`. Spans are added up
 * from the chunks' durations, so a step of the wall clock changes nothing. The last two chunks
 * are taken whatever their size: they may be the open chunk and the tail. */
struct fr_history {
	uint64_t last;
	int64_t span;
	uint64_t bytes;
};

/* Writes to the start of fd, leaving out chunks that are gone or damaged. Returns 0, -ENODATA if
 * there was no chunk, or another negative errno. */
int fr_dump_write(const struct fr_folder *folder, const struct fr_history *history, int fd);

/* The same into a file that appears whole. Retention goes by `modified`, unless that is 0. */
int fr_dump_save(const struct fr_folder *folder, const struct fr_history *history, int dir,
		 const char *name, int64_t modified);

/* KIND-ID.jfr, or KIND-ID-NUMBER.jfr for a nonzero number. */
struct fr_name fr_dump_name(const char *kind, const char *id, uint64_t number);

/* Finds the recording's id in a dump's name. */
bool fr_dump_parse_name(const char *name, char id[FR_ID_LENGTH + 1]);

#endif
