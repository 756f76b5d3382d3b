/* recctl/source/objects.h - the files that an s3:// SOURCE names, fetched one at a time.
 *
 * A name that ends as a recording's file does is that object. Any other is a folder, or failing
 * that the start of some keys. Dumps repeat the events of chunks, so they count only where there
 * is no chunk.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_OBJECTS_H
#define RECCTL_OBJECTS_H

#include "recctl/range.h"

#include <stddef.h>

#define OBJECTS_MAX 100000

struct objects;

/* Says what is wrong, and returns an exit status. */
int objects_open(const char *name, struct objects **out);
void objects_close(struct objects *objects);

/* Passes over those that their key or their time of upload shows to lie outside the range. */
void objects_limit(struct objects *objects, const struct range *range);

/* Returns 1 with the next one's name and a copy of it, which last until the next call; 0 at the
 * end; or with its name a negative errno that frec_error() explains. */
int objects_next(struct objects *objects, const char **name, int *fd);

void objects_show_progress(const struct objects *objects);

#endif
