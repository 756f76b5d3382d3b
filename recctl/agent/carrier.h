/* recctl/agent/carrier.h - what the courier needs of a destination for chunks and dumps.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_CARRIER_H
#define RECCTL_CARRIER_H

#include "recctl/agent/ledger.h"
#include "recctl/agent/plan.h"
#include "recctl/net/s3.h"
#include "repository/identity.h"

/* A chunk's file or a dump's. */
struct parcel {
	const struct fr_identity *identity;
	const char *id;	  /* as in the index */
	const char *path; /* the same; it ends with the file's name */
	int fd;
	int64_t size;
	bool is_dump;
	const char *reason; /* of a dump */
	int64_t time_ns;    /* a dump's; for a chunk the carrier may set its end */
};

/* Its functions return 0, or a negative errno and say why in frec_error(). After a failure, all
 * since the last flush is sent again; but -EBADMSG means a damaged file, which is passed over. */
struct carrier {
	const char *title;
	struct ledger ledger;
	int64_t linger;			/* the least time between two deliveries */
	const struct http_reply *reply; /* the last */

	int (*send)(struct carrier *carrier, struct parcel *parcel);
	/* A carrier that sends each parcel at once has none of these. The highest version holds. */
	int (*describe)(struct carrier *carrier, const struct fr_identity *identity,
			enum fr_state state, int64_t end_ns, uint32_t version);
	bool (*is_loaded)(const struct carrier *carrier);
	int (*flush)(struct carrier *carrier);
	void (*discard)(struct carrier *carrier);
	void (*delivered)(struct carrier *carrier); /* after a delivery that had chunks */
};

/* Brings every chunk and dump to the carrier, and closes its ledger. Returns an exit status. */
int courier_run(const struct plan *plan, struct carrier *carrier);

/* Where in the bucket the parcel goes, with a terminator. */
void put_object_key(struct fr_bytes *out, const struct s3 *s3, const struct parcel *parcel);

#endif
