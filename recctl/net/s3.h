/* recctl/net/s3.h - a bucket of S3, or of a server that speaks its protocol.
 *
 * The AWS_* variables give the endpoint, the region and the credentials.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_S3_H
#define RECCTL_S3_H

#include "recctl/net/http.h"

struct s3 {
	char *bucket;
	char *path; /* what follows the bucket and its slash */
	char *url;  /* the bucket's */
	const char *region;
	struct http_reply reply; /* the last */
};

struct s3_object {
	const char *key;
	int64_t stored_ns;
};

bool is_s3_name(const char *name);

/* These return 0, or a negative errno as http_perform() does and say why in frec_error(). */

/* Takes s3://BUCKET/PATH. Sends nothing. Close it even after a failure. */
int s3_open(struct s3 *s3, const char *name);
void s3_close(struct s3 *s3);

int s3_put(struct s3 *s3, const char *key, int fd);
int s3_get(struct s3 *s3, const char *key, int (*receive)(void *, const char *, size_t),
	   void *context);

/* In the order of the keys. `visit` may end it with a negative errno. */
int s3_list(struct s3 *s3, const char *prefix, int (*visit)(void *, const struct s3_object *),
	    void *context);

#endif
