/* recctl/net/signing.c - see signing.h. */
#include "recctl/net/signing.h"

#include "recctl/net/libraries.h"
#include "recctl/output/put.h"
#include "repository/io.h"
#include "storage/error.h"
#include "storage/text.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
/* The signature covers Content-MD5 instead, which spares a second digest of the file. */
#define PAYLOAD "UNSIGNED-PAYLOAD"
#define DATE_LENGTH 8
#define SHA256_SIZE 32

struct digest {
	uint8_t bytes[SHA256_SIZE];
};

static int fail_for_lack_of(const char *algorithm)
{
	return fr_fail(-ENOTSUP, "OpenSSL is set up without %s, which S3 needs", algorithm);
}

int content_md5(int fd, char out[CONTENT_MD5_SIZE])
{
	const struct libraries *lib = libraries();
	/* It guards against accidents, not attackers, so a system in FIPS mode may use it too. */
	EVP_MD *md5 = lib->EVP_MD_fetch(NULL, "MD5", "-fips");
	EVP_MD_CTX *context = must(lib->EVP_MD_CTX_new());
	uint8_t piece[64 * FR_KIB], sum[EVP_MAX_MD_SIZE];
	bool works = md5 && lib->EVP_DigestInit_ex(context, md5, NULL);
	ssize_t got = 0;
	unsigned size;

	for (uint64_t at = 0; works && (got = fr_read_at(fd, piece, sizeof(piece), at)) > 0;
	     at += (uint64_t)got)
		works = lib->EVP_DigestUpdate(context, piece, (size_t)got);
	works = works && lib->EVP_DigestFinal_ex(context, sum, &size);
	lib->EVP_MD_CTX_free(context);
	lib->EVP_MD_free(md5);
	if (got < 0)
		return fr_fail_errno((int)got, "cannot read the file");
	if (!works)
		return fail_for_lack_of("MD5");
	lib->EVP_EncodeBlock((uint8_t *)out, sum, (int)size);
	return 0;
}

static bool hmac(const void *key, size_t key_size, const void *text, size_t size,
		 struct digest *out)
{
	return libraries()->HMAC(libraries()->EVP_sha256(), key, (int)key_size, text, size,
				 out->bytes, NULL);
}

static void put_digest(struct fr_bytes *out, const struct digest *digest)
{
	char hex[2 * SHA256_SIZE + 1];
	struct fr_text text = fr_text_in(hex, sizeof(hex));

	fr_text_add_hex(&text, digest->bytes, SHA256_SIZE);
	put(out, hex);
}

/* The key is derived from the secret by each part of the scope in turn. */
static bool put_signature(struct fr_bytes *out, const char *secret, const char *time,
			  const char *scope, const struct fr_bytes *canonical)
{
	char *first_key = new_text("AWS4%s", secret);
	struct fr_bytes text = { 0 };
	struct digest digest = { { 0 } }, key = digest;
	bool works = libraries()->SHA256(canonical->data, canonical->size, digest.bytes) &&
		     hmac(first_key, strlen(first_key), scope, DATE_LENGTH, &key);

	put_format(&text, ALGORITHM "\n%s\n%s\n", time, scope);
	put_digest(&text, &digest);
	for (const char *part = scope; (part = strchr(part, '/')); key = digest) {
		part++;
		works = works && hmac(key.bytes, SHA256_SIZE, part, strcspn(part, "/"), &digest);
	}
	works = works && hmac(key.bytes, SHA256_SIZE, text.data, text.size, &digest);
	put_digest(out, &digest);
	fr_bytes_free(&text);
	free(first_key);
	return works;
}

/* Without the scheme's own port, which a proxy on the way might drop. */
static char *host_of(const char *url, const char **path)
{
	const char *host = strstr(url, "://") + strlen("://");
	const char *usual = strncmp(url, "https", strlen("https")) != 0 ? ":80/" : ":443/";
	const char *port = strstr(host, usual);

	*path = strchrnul(host, '/');
	return must(strndup(host, (size_t)((port && port < *path ? port : *path) - host)));
}

/* Also lists the names of the headers. */
static void put_canonical(struct fr_bytes *out, const struct http_request *request,
			  const char *path, struct fr_bytes *names)
{
	const char *query = strchrnul(path, '?');

	put_format(out, "%s\n%.*s\n%s\n", request->put ? "PUT" : "GET", (int)(query - path), path,
		   query + !!*query);
	for (size_t i = 0; i < HTTP_HEADERS_MAX; i++) {
		const struct http_header *header = &request->headers[i];

		if (header->value && *header->value) {
			put_format(out, "%s:%s\n", header->name, header->value);
			put_format(names, "%s%s", names->size ? ";" : "", header->name);
		}
	}
	put_char(names, '\0');
	put_format(out, "\n%s\n" PAYLOAD, (const char *)names->data);
}

int sign_request(struct http_request *request, const struct aws_credentials *credentials,
		 const char *region, const char *md5, struct signature *signature)
{
	struct fr_bytes canonical = { 0 }, names = { 0 }, header = { 0 };
	struct http_header *next = request->headers;
	const char *path;
	struct tm now;
	char *scope;
	bool works;

	strftime(signature->time, sizeof(signature->time), "%Y%m%dT%H%M%SZ",
		 gmtime_r(&(time_t){ time(NULL) }, &now));
	signature->host = host_of(request->url, &path);
	/* In lower case and in order, as they are signed. */
	*next++ = (struct http_header){ "content-md5", md5, false };
	*next++ = (struct http_header){ "host", signature->host, false };
	*next++ = (struct http_header){ "x-amz-content-sha256", PAYLOAD, false };
	*next++ = (struct http_header){ "x-amz-date", signature->time, false };
	*next++ = (struct http_header){ "x-amz-security-token", credentials->token.text, true };
	put_canonical(&canonical, request, path, &names);

	scope = new_text("%.*s/%s/s3/aws4_request", DATE_LENGTH, signature->time, region);
	put_format(&header, ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=",
		   credentials->id.text, scope, (const char *)names.data);
	works = put_signature(&header, credentials->key.text, signature->time, scope, &canonical);
	signature->authorization = must(strndup((const char *)header.data, header.size));
	*next = (struct http_header){ "Authorization", signature->authorization, true };
	free(scope);
	fr_bytes_free(&canonical);
	fr_bytes_free(&names);
	fr_bytes_free(&header);
	return works ? 0 : fail_for_lack_of("SHA-256");
}
