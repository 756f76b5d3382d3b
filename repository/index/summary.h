/* repository/index/summary.h - what the index keeps of one chunk, read from the chunk itself.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef FR_SUMMARY_H
#define FR_SUMMARY_H

#include "checkpoint/trigger.h"
#include "repository/identity.h"
#include "repository/index/outline.h"
#include "repository/jfr/reader.h"

struct fr_type_summary {
	char *name;
	int64_t count;
	int64_t total_duration_ns;
	int64_t max_duration_ns;
};

struct fr_summary {
	/* From its flightrec.Recording event; empty and 0 in another writer's chunk. */
	char id[FR_ID_LENGTH + 1];
	char parent[FR_ID_LENGTH + 1];
	char service[FR_SERVICE_MAX + 1];
	char host[72];
	char build_id[72];
	int64_t pid;
	int64_t began_ns;
	int64_t number;

	/* Wide enough for every event, also a timed one that began long before the chunk. */
	int64_t start_ns;
	int64_t end_ns;
	int64_t events;
	int64_t lost;
	int64_t bytes;
	struct fr_type_summary *types; /* those that occur */
	size_t type_count;
	struct fr_outline outline;

	/* The last reason for a dump that it holds, or "". */
	char reason[FR_REASON_SIZE];
	int64_t reason_ns;
	bool crashed;
};

/* Both return 0, or a negative errno and nothing to free. */
int fr_summary_of(struct fr_jfr_chunk *chunk, struct fr_summary *summary);
int fr_summary_read(const void *data, size_t size, struct fr_summary *summary);
void fr_summary_free(struct fr_summary *summary);

/* That of a dump's last chunk, but with the last reason in the file and nothing to free. After a
 * failure, which is a negative errno, it is that of as much as could be read. */
int fr_summary_of_dump(int fd, const char *name, struct fr_summary *summary);

#endif
