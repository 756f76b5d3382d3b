/* recctl/net/s3.c - see s3.h. */
#include "recctl/net/s3.h"

#include "recctl/net/libraries.h"
#include "recctl/net/signing.h"
#include "recctl/net/xml.h"
#include "recctl/output/put.h"
#include "storage/clock.h"
#include "storage/error.h"

#include <errno.h>
#include <stdlib.h>

#define SCHEME "s3://"
#define BLANKS " \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
/* S3 allows 1,024 bytes for a key, and the agent adds up to 300 to a prefix. */
#define PATH_LONGEST 700

bool is_s3_name(const char *name)
{
	return !strncasecmp(name + strspn(name, BLANKS), SCHEME, strlen(SCHEME));
}

static const char *either_variable(const char *first, const char *second)
{
	const char *value = getenv(first);

	if (!value || !*value)
		value = getenv(second);
	return value && *value ? value : NULL;
}

static int read_credentials(struct aws_credentials *credentials)
{
	int err = secret_read("AWS_ACCESS_KEY_ID", &credentials->id);

	err = err ? err : secret_read("AWS_SECRET_ACCESS_KEY", &credentials->key);
	err = err ? err : secret_read("AWS_SESSION_TOKEN", &credentials->token);
	if (!err && (!*credentials->id.text || !*credentials->key.text))
		return fr_fail(-EINVAL, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set");
	return err;
}

static int find_endpoint(struct s3 *s3)
{
	const char *region = either_variable("AWS_REGION", "AWS_DEFAULT_REGION");
	const char *endpoint = either_variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
	char *base = endpoint ? http_base_url(endpoint) : NULL;

	if (endpoint && !base)
		return fr_fail(-EINVAL, "AWS_ENDPOINT_URL: %s", frec_error());
	region = region ? region : "us-east-1";
	/* A dot in the host's first label would not match the certificate. */
	if (base)
		s3->url = new_text("%s/%s", base, s3->bucket);
	else if (strchr(s3->bucket, '.'))
		s3->url = new_text("https://s3.%s.amazonaws.com/%s", region, s3->bucket);
	else
		s3->url = new_text("https://%s.s3.%s.amazonaws.com", s3->bucket, region);
	free(base);
	s3->region = region;
	if (region[strspn(region, NAME_CHARACTERS)])
		return fr_fail(-EINVAL, "AWS_REGION: '%s' is not the name of a region", region);
	return 0;
}

int s3_open(struct s3 *s3, const char *name)
{
	struct aws_credentials credentials;
	size_t length;
	int err;

	*s3 = (struct s3){ 0 };
	if (!is_s3_name(name))
		return fr_fail(-EINVAL, "it takes s3://BUCKET/PREFIX, and a server other than "
					"Amazon's from AWS_ENDPOINT_URL");
	name += strspn(name, BLANKS) + strlen(SCHEME);
	length = strspn(name, NAME_CHARACTERS ".");
	if (!length || *name == '.' ||
	    (name[length] != '/' && name[length + strspn(name + length, BLANKS)]))
		return fr_fail(-EINVAL, "the name of a bucket must follow s3://");
	s3->bucket = must(strndup(name, length));
	name += length + strspn(name + length, "/");
	for (length = strlen(name); length && strchr(BLANKS, name[length - 1]);)
		length--;
	s3->path = must(strndup(name, length));
	if (length > PATH_LONGEST)
		return fr_fail(-EINVAL, "the path is longer than %d bytes", PATH_LONGEST);
	err = libraries_load();
	err = err ? err : libraries_load_crypto();
	err = err ? err : find_endpoint(s3);
	return err ? err : read_credentials(&credentials);
}

void s3_close(struct s3 *s3)
{
	free(s3->bucket);
	free(s3->path);
	free(s3->url);
}

struct excuse {
	char code[64];
	char message[400];
};

static int note_excuse(void *context, const char *element, const char *text)
{
	struct excuse *excuse = context;

	if (!strcmp(element, "Code"))
		snprintf(excuse->code, sizeof(excuse->code), "%s", text);
	else if (!strcmp(element, "Message"))
		snprintf(excuse->message, sizeof(excuse->message), "%s", text);
	return 0;
}

/* Replaces the XML in frec_error() by what it says. */
static int explain(const struct s3 *s3, int err)
{
	struct excuse excuse = { "", "" };
	char sentence[FR_ERROR_MAX];

	snprintf(sentence, sizeof(sentence), "%s", frec_error());
	xml_read(s3->reply.excuse, strlen(s3->reply.excuse), note_excuse, &excuse);
	if (!*excuse.code)
		return fr_fail(err, "%s", sentence);
	return fr_fail(err, "%.*s: %s: %s", (int)strcspn(sentence, ":"), sentence, excuse.code,
		       excuse.message);
}

/* Takes `url` over. It is signed as it is, so it must be canonical. */
static int perform(struct s3 *s3, struct fr_bytes *url, struct http_request request)
{
	struct aws_credentials credentials;
	struct signature signature = { 0 };
	char md5[CONTENT_MD5_SIZE] = "";
	int err = read_credentials(&credentials);

	put_char(url, '\0');
	request.url = (const char *)url->data;
	request.ca_file = getenv("AWS_CA_BUNDLE");
	/* A bucket with Object Lock takes nothing without a checksum, and all stores know this one.
	 */
	if (!err && request.put)
		err = content_md5(*request.put, md5);
	err = err ? err : sign_request(&request, &credentials, s3->region, md5, &signature);
	if (!err && (err = http_perform(&request, &s3->reply)))
		explain(s3, err);
	free(signature.host);
	free(signature.authorization);
	fr_bytes_free(url);
	return err;
}

static struct fr_bytes url_of(const struct s3 *s3, const char *key)
{
	struct fr_bytes url = { 0 };

	put(&url, s3->url);
	do {
		size_t length = strcspn(key, "/");

		put_char(&url, '/');
		put_url_part(&url, key, length);
		key += length;
	} while (*key++);
	return url;
}

int s3_put(struct s3 *s3, const char *key, int fd)
{
	struct fr_bytes url = url_of(s3, key);

	return perform(s3, &url, (struct http_request){ .put = &fd });
}

int s3_get(struct s3 *s3, const char *key, int (*receive)(void *, const char *, size_t),
	   void *context)
{
	struct fr_bytes url = url_of(s3, key);

	return perform(s3, &url, (struct http_request){ .receive = receive, .context = context });
}

struct listing {
	int (*visit)(void *, const struct s3_object *);
	void *context;
	char *key;
	int64_t stored_ns;
	char *next; /* the token of the next page */
};

static int note_listed(void *context, const char *element, const char *text)
{
	struct listing *listing = context;
	struct tm time = { 0 };
	int err = 0;

	if (!strcmp(element, "Key")) {
		free(listing->key);
		listing->key = must(strdup(text));
	} else if (!strcmp(element, "LastModified") && strptime(text, "%Y-%m-%dT%T", &time) &&
		   time.tm_year > 70 && time.tm_year < 300) {
		listing->stored_ns = timegm(&time) * FR_SECOND;
	} else if (!strcmp(element, "NextContinuationToken") && *text && !listing->next) {
		listing->next = must(strdup(text));
	} else if (!strcmp(element, "Contents") && listing->key) {
		err = listing->visit(listing->context,
				     &(struct s3_object){ listing->key, listing->stored_ns });
		listing->stored_ns = INT64_MAX;
	}
	return err;
}

int s3_list(struct s3 *s3, const char *prefix, int (*visit)(void *, const struct s3_object *),
	    void *context)
{
	struct listing listing = { visit, context, .stored_ns = INT64_MAX };
	struct fr_bytes page = { 0 };
	int err;

	do {
		struct fr_bytes url = url_of(s3, "");

		put_char(&url, '?');
		if (listing.next) {
			put(&url, "continuation-token=");
			put_url_part(&url, listing.next, strlen(listing.next));
			put_char(&url, '&');
		}
		put(&url, "list-type=2&prefix=");
		put_url_part(&url, prefix, strlen(prefix));
		free(listing.next);
		listing.next = NULL;
		fr_bytes_clear(&page);
		err = perform(s3, &url,
			      (struct http_request){ .receive = http_collect, .context = &page });
		if (!err)
			err = xml_read((const char *)page.data, page.size, note_listed, &listing);
	} while (!err && listing.next);
	free(listing.next);
	free(listing.key);
	fr_bytes_free(&page);
	return err;
}
