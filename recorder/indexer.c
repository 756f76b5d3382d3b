/* recorder/indexer.c - see indexer.h. */
#include "recorder/indexer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Long enough for another recorder's transaction; a reader may stay for a day. */
#define BUSY_MS 100

struct change {
	char id[FR_ID_LENGTH + 1];
	uint64_t number;
	int64_t stored_bytes; /* 0 for a chunk that was removed */
	struct fr_summary summary;
};

static void note(struct fr_indexer *indexer, const char *id, struct change *change)
{
	snprintf(change->id, sizeof(change->id), "%s", id);
	if (!fr_bytes_append(&indexer->changes, change, sizeof(*change))) {
		fr_summary_free(&change->summary);
		indexer->current = false;
	}
}

void fr_indexer_add(struct fr_indexer *indexer, uint64_t number, int64_t stored_bytes,
		    struct fr_summary *summary)
{
	note(indexer, indexer->site->identity.id,
	     &(struct change){ "", number, stored_bytes, *summary });
}

void fr_indexer_remove(void *context, const char *id, uint64_t number)
{
	struct fr_indexer *indexer = context;

	if (number)
		note(indexer, id, &(struct change){ .number = number });
	else
		indexer->must_sync = true;
}

static void apply(const struct fr_indexer *indexer, struct fr_database *index,
		  const struct change *change)
{
	char path[2 * sizeof(struct fr_name)];

	snprintf(path, sizeof(path), "%s/%s", fr_site_home_name(indexer->site).text,
		 fr_chunk_name(change->number, FR_STORED).text);
	if (change->stored_bytes)
		fr_index_put_chunk(index, change->id, change->number, path, change->stored_bytes,
				   &change->summary);
	else
		fr_index_drop_chunk(index, change->id, change->number);
}

static int apply_all(struct fr_indexer *indexer, int repository)
{
	const struct fr_identity *identity = &indexer->site->identity;
	const struct change *changes = (const struct change *)indexer->changes.data;
	struct fr_database index;

	fr_index_begin(&index, repository, identity->repository, BUSY_MS);
	/* Somebody deleted the index, and this is a new one. */
	if (!fr_database_run(&index, "SELECT 1 FROM recordings WHERE id = ?", "t", identity->id))
		indexer->current = false;
	for (size_t i = 0; i < indexer->changes.size / sizeof(*changes) && indexer->current; i++)
		apply(indexer, &index, &changes[i]);
	return fr_index_end(&index);
}

static bool is_current(void *context, const char *id)
{
	const struct fr_indexer *indexer = context;

	return indexer->current && !strcmp(id, indexer->site->identity.id);
}

static int mark_stopped(const struct fr_indexer *indexer, int repository)
{
	const struct fr_identity *identity = &indexer->site->identity;
	struct fr_database index;

	fr_index_begin(&index, repository, identity->repository, BUSY_MS);
	fr_index_put_recording(&index, identity, FR_STOPPED);
	fr_index_close_recording(&index, identity->id);
	return fr_index_end(&index);
}

void fr_indexer_forget(struct fr_indexer *indexer)
{
	struct change *changes = (struct change *)indexer->changes.data;

	for (size_t i = 0; i < indexer->changes.size / sizeof(*changes); i++)
		fr_summary_free(&changes[i].summary);
	fr_bytes_free(&indexer->changes);
}

int fr_indexer_flush(struct fr_indexer *indexer)
{
	struct fr_sync sync = { .path = indexer->site->identity.repository,
				.busy_ms = BUSY_MS,
				.is_current = is_current,
				.context = indexer };
	int err;

	if (indexer->current && !indexer->must_sync && !indexer->changes.size &&
	    !indexer->is_stopping)
		return 0;
	sync.repository = fr_site_open(indexer->site, FR_DIR_REPOSITORY);
	err = FR_MIN(sync.repository, 0);
	if (!err && indexer->current && indexer->changes.size)
		err = apply_all(indexer, sync.repository);
	if (err == -EBADMSG) {
		indexer->current = false;
		err = 0;
	}
	if (!err && (!indexer->current || indexer->must_sync))
		err = fr_index_sync(&sync);
	if (!err && indexer->is_stopping)
		err = mark_stopped(indexer, sync.repository);
	fr_close(sync.repository);
	indexer->current = !err;
	indexer->must_sync = false;
	fr_indexer_forget(indexer);
	return err;
}
