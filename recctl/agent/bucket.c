/* recctl/agent/bucket.c - the carrier for S3: each file as it is, under a key that never changes.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/agent/carrier.h"
#include "recctl/agent/spelling.h"
#include "repository/folder.h"
#include "storage/error.h"

#include <stdlib.h>

struct bucket {
	struct carrier carrier;
	struct s3 s3;
};

void put_object_key(struct fr_bytes *out, const struct s3 *s3, const struct parcel *parcel)
{
	size_t length = strlen(s3->path);

	while (length && s3->path[length - 1] == '/')
		length--;
	put_bytes(out, s3->path, length);
	put(out, length ? "/" : "");
	put_plain_name(out, parcel->identity->service);
	put_char(out, '/');
	put_plain_name(out, parcel->identity->host);
	put_char(out, '/');
	put(out, parcel->is_dump ? FR_DUMPS_DIR : parcel->identity->id);
	put_char(out, '/');
	put_plain_name(out, strrchr(parcel->path, '/') + 1);
	put_char(out, '\0');
}

static int send_file(struct carrier *carrier, struct parcel *parcel)
{
	struct s3 *s3 = &((struct bucket *)carrier)->s3;
	struct fr_bytes key = { 0 };
	int err;

	put_object_key(&key, s3, parcel);
	err = s3_put(s3, (const char *)key.data, parcel->fd);
	fr_bytes_free(&key);
	return err;
}

/* With a terminator, and without slashes at its end. */
static const char *put_place(struct fr_bytes *out, const char *before, const char *bucket,
			     const char *path)
{
	put_format(out, "%s%s/%s", before, bucket, path);
	while (out->data[out->size - 1] == '/')
		out->size--;
	put_char(out, '\0');
	return (const char *)out->data;
}

int job_s3(struct plan *plan)
{
	struct bucket bucket = { .carrier = { .reply = &bucket.s3.reply, .send = send_file } };
	struct fr_bytes title = { 0 }, destination = { 0 };
	int status = STATUS_OK;

	if (s3_open(&bucket.s3, plan->s3)) {
		status = report(STATUS_USAGE, "--s3: %s", frec_error());
	} else {
		bucket.carrier.title = put_place(&title, "s3://", bucket.s3.bucket, bucket.s3.path);
		status = ledger_open(&bucket.carrier.ledger, plan->state, "s3",
				     put_place(&destination, "", bucket.s3.url, bucket.s3.path));
	}
	status = status ? status : courier_run(plan, &bucket.carrier);
	fr_bytes_free(&title);
	fr_bytes_free(&destination);
	s3_close(&bucket.s3);
	return status;
}
