/* recctl/source/shelf.h - the chunks of a SOURCE in any order, and as often as they are wanted.
 *
 * A chunk is read from where it lies if it will stay there: in a repository or a plain JFR file.
 * Those from a pipe, a compressed file or a shadow are kept in a temporary file. Memory holds what
 * was salvaged from arenas, and as many chunks as were ever borrowed at once. Trouble is reported
 * once a chunk.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SHELF_H
#define RECCTL_SHELF_H

#include "recctl/source/scope.h"
#include "recctl/source/scratch.h"
#include "recctl/source/source.h"

/* Set `scope`, and the rest to zero. Chunks are numbered from 0 as they are added. */
struct shelf {
	const struct scope *scope;
	size_t count;
	bool damaged;
	bool any_gone;

	struct fr_bytes places;
	struct desk *desks;
	struct fr_bytes salvaged;
	struct scratch spool;
	bool has_file;
	int file;
	uint64_t file_at; /* where the next chunk is, if the file is plain */
};

void shelf_add_sealed(struct shelf *shelf, const struct fr_found *recording, uint64_t number);

/* Give it each chunk of a source in turn. Returns 0, or a negative errno and says why in
 * frec_error(). */
int shelf_add_given(struct shelf *shelf, struct chunk_origin origin,
		    const struct fr_jfr_chunk *chunk, bool wanted);

/* NULL if it cannot be read. Several may borrow the same chunk. */
struct fr_jfr_chunk *shelf_borrow(struct shelf *shelf, size_t number);
void shelf_return(struct shelf *shelf, struct fr_jfr_chunk *chunk);

void shelf_close(struct shelf *shelf);

#endif
