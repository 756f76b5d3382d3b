/* recctl/net/http.h - one HTTP request at a time.
 *
 * Certificates are verified, against SSL_CERT_FILE if that is set, and no redirection is followed.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_HTTP_H
#define RECCTL_HTTP_H

#include "storage/memory.h"

#define HTTP_HEADERS_MAX 6

struct http_request {
	const char *url;
	/* With neither it is a GET. */
	const struct fr_bytes *post;
	const int *put; /* a file, whole */

	struct http_header {
		const char *name;
		const char *value; /* the header is left out if this is NULL or empty */
		bool secret;
	} headers[HTTP_HEADERS_MAX];
	/* Each may be NULL or empty. */
	const char *user;
	const char *password;
	const char *token; /* a bearer's */
	const char *ca_file;

	bool patient;	   /* however long the server is silent */
	bool unrepeatable; /* libcurl must not send it again by itself */
	/* Takes the body of a success, in pieces; may be NULL. Returns 0 or a negative errno. */
	int (*receive)(void *context, const char *data, size_t size);
	void *context;
};

struct http_reply {
	long status;	     /* 0 if there was no answer */
	int64_t retry_after; /* in nanoseconds, or 0 */
	char excuse[4096];   /* the start of a failure's body, without our secrets */
};

/* Returns 0 for a success, or else says why in frec_error() and returns
 *   -EAGAIN      no answer, or one that asks for patience or blames the server
 *   -EACCES      the credentials are refused, or the server's certificate
 *   -ENOENT      not found
 *   -EINVAL      any other answer
 *   -ECANCELED   see below
 * or what `receive` returned. */
int http_perform(const struct http_request *request, struct http_reply *reply);

/* A `receive` whose context is a struct fr_bytes. It refuses more than a few megabytes. */
int http_collect(void *bytes, const char *data, size_t size);

/* From now on a request ends as soon as this descriptor can be read. */
void http_cancel_on(int fd);

/* Call this first. Checks the address of a server as a user gave it. Returns it, allocated and
 * without a slash at its end; or NULL, and says why without repeating what may be a password. */
char *http_base_url(const char *given);

/* Percent-encoded. */
void put_url_part(struct fr_bytes *out, const char *text, size_t length);

#endif
