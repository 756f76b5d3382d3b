/* recctl/net/signing.h - the signature and the checksum of a request to S3.
 *
 * libcurl can sign too, but before 7.87 it leaves out headers that S3 wants signed, and from 8.14
 * it refuses paths that are taken as they are; some versions also sign a "+" in a query wrongly.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SIGNING_H
#define RECCTL_SIGNING_H

#include "recctl/net/http.h"
#include "recctl/net/secret.h"

#define CONTENT_MD5_SIZE 25

struct aws_credentials {
	struct secret id, key, token;
};

/* Holds the values of the headers. Free `authorization` and `host` after the request. */
struct signature {
	char time[sizeof("20260301T140320Z")];
	char *host;
	char *authorization;
};

/* Both need libraries_load_crypto(). They return 0, or a negative errno and say why in
 * frec_error(). */

/* Of the whole file, as the header Content-MD5 has it. */
int content_md5(int fd, char out[CONTENT_MD5_SIZE]);

/* Sets all the request's headers, by Signature Version 4. Its URL must be canonical: encoded, and
 * with the parameters in order. `md5` may be empty. */
int sign_request(struct http_request *request, const struct aws_credentials *credentials,
		 const char *region, const char *md5, struct signature *signature);

#endif
