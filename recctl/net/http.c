/* recctl/net/http.c - see http.h. */
#include "recctl/net/http.h"

#include "recctl/net/libraries.h"
#include "recctl/net/secret.h"
#include "recctl/output/put.h"
#include "repository/io.h"
#include "storage/clock.h"
#include "storage/error.h"

#include <errno.h>
#include <stdlib.h>

#define CONNECT_SECONDS 10L
#define SILENCE_SECONDS 20L
#define RETRY_AFTER_MAX 3600
#define COLLECTED_MAX (16 * FR_MIB)
#define EXCUSE_SHOWN 500

#define SET(option, value) libraries()->curl_easy_setopt(transfer->curl, CURLOPT_##option, value)
#define GET(what, into) libraries()->curl_easy_getinfo(transfer->curl, CURLINFO_##what, into)

struct transfer {
	const struct http_request *request;
	struct http_reply *reply;
	CURL *curl;
	struct curl_slist *headers;
	uint64_t offset; /* in the file that is put */
	int err;	 /* of our own, which frec_error() explains */
	char cause[CURL_ERROR_SIZE];
};

static int cancel_fd = -1;

void http_cancel_on(int fd)
{
	cancel_fd = fd;
}

static bool is_set(const char *text)
{
	return text && *text;
}

static size_t take_body(const char *data, size_t one, size_t size, void *context)
{
	struct transfer *transfer = context;
	const struct http_request *request = transfer->request;
	struct http_reply *reply = transfer->reply;
	size_t used = strlen(reply->excuse);

	(void)one;
	GET(RESPONSE_CODE, &reply->status);
	if (reply->status / 100 != 2) {
		snprintf(reply->excuse + used, sizeof(reply->excuse) - used, "%.*s", (int)size,
			 data);
		/* A failure's body could go on for ever. */
		return used + size < sizeof(reply->excuse) ? size : 0;
	}
	if (request->receive)
		transfer->err = request->receive(request->context, data, size);
	return transfer->err ? 0 : size;
}

static size_t give_body(char *into, size_t one, size_t room, void *context)
{
	struct transfer *transfer = context;
	ssize_t got = fr_read_at(*transfer->request->put, into, room, transfer->offset);

	(void)one;
	if (got < 0) {
		transfer->err = fr_fail_errno((int)got, "cannot read the file");
		return CURL_READFUNC_ABORT;
	}
	transfer->offset += (uint64_t)got;
	return (size_t)got;
}

static int rewind_body(void *context, curl_off_t offset, int origin)
{
	(void)origin;
	((struct transfer *)context)->offset = (uint64_t)offset;
	return CURL_SEEKFUNC_OK;
}

static void set_body(struct transfer *transfer)
{
	const struct http_request *request = transfer->request;
	struct stat status;

	if (request->post) {
		SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->post->size);
		SET(POSTFIELDS, request->post->size ? (const char *)request->post->data : "");
	} else if (request->put) {
		SET(UPLOAD, 1L);
		SET(INFILESIZE_LARGE,
		    (curl_off_t)(fstat(*request->put, &status) ? -1 : status.st_size));
		SET(READFUNCTION, give_body);
		SET(READDATA, transfer);
		SET(SEEKFUNCTION, rewind_body);
		SET(SEEKDATA, transfer);
	}
	SET(WRITEFUNCTION, take_body);
	SET(WRITEDATA, transfer);
}

static void set_headers(struct transfer *transfer)
{
	const struct http_request *request = transfer->request;

	for (const struct http_header *header = request->headers;
	     header < request->headers + HTTP_HEADERS_MAX; header++) {
		char *line;

		if (!is_set(header->value))
			continue;
		line = new_text("%s: %s", header->name, header->value);
		transfer->headers = must(libraries()->curl_slist_append(transfer->headers, line));
		free(line);
	}
	SET(HTTPHEADER, transfer->headers);
	SET(USERAGENT, "flightrec/" PACKAGE_VERSION);
	if (is_set(request->token)) {
		SET(HTTPAUTH, CURLAUTH_BEARER);
		SET(XOAUTH2_BEARER, request->token);
	} else if (is_set(request->user)) {
		SET(USERNAME, request->user);
		SET(PASSWORD, request->password);
	}
}

static void set_connection(struct transfer *transfer)
{
	const struct http_request *request = transfer->request;
	const char *ca_file = is_set(request->ca_file) ? request->ca_file : getenv("SSL_CERT_FILE");

	SET(URL, request->url);
	SET(PATH_AS_IS, 1L);
	SET(ERRORBUFFER, transfer->cause);
	SET(NOSIGNAL, 1L);
	SET(FRESH_CONNECT, (long)request->unrepeatable);
	SET(FORBID_REUSE, (long)request->unrepeatable);
	SET(CONNECTTIMEOUT, CONNECT_SECONDS);
	SET(LOW_SPEED_LIMIT, 1L);
	SET(LOW_SPEED_TIME, request->patient ? 0L : SILENCE_SECONDS);
	if (is_set(ca_file))
		SET(CAINFO, ca_file);
}

/* Not curl_easy_perform(), which cannot wait for the descriptor that cancels. */
static CURLcode run(struct transfer *transfer)
{
	static CURLM *multi; /* keeps the connections */
	const struct libraries *lib = libraries();
	struct curl_waitfd cancel = { cancel_fd, CURL_WAIT_POLLIN, 0 };
	const CURLMsg *end;
	CURLcode result;
	int left = 1;

	if (!multi)
		multi = must(lib->curl_multi_init());
	lib->curl_multi_add_handle(multi, transfer->curl);
	while (!cancel.revents && !lib->curl_multi_perform(multi, &left) && left)
		lib->curl_multi_poll(multi, &cancel, cancel_fd >= 0, 1000, NULL);
	end = lib->curl_multi_info_read(multi, &left);
	result = end ? end->data.result : CURLE_RECV_ERROR;
	if (cancel.revents)
		transfer->err = fr_fail(-ECANCELED, "it was interrupted");
	lib->curl_multi_remove_handle(multi, transfer->curl);
	return result;
}

/* A proxy's page of errors may repeat the request's headers. */
static void hide_secrets(const struct http_request *request, char *text)
{
	secret_hide(text, request->password);
	secret_hide(text, request->token);
	for (size_t i = 0; i < HTTP_HEADERS_MAX; i++)
		if (request->headers[i].secret)
			secret_hide(text, request->headers[i].value);
	for (char *at = text; (at = strstr(at, "Basic "));) {
		at += strlen("Basic ");
		memset(at, '*', strcspn(at, " \t\r\n\"<"));
	}
}

static int explain_answer(const struct http_reply *reply)
{
	const char *excuse = reply->excuse + strspn(reply->excuse, " \t\r\n");
	size_t length = FR_MIN(strcspn(excuse, "\r\n"), EXCUSE_SHOWN);
	long status = reply->status;
	int err = status == 401 || status == 403		    ? -EACCES
		  : status == 404				    ? -ENOENT
		  : status == 408 || status == 429 || status >= 500 ? -EAGAIN
								    : -EINVAL;

	return fr_fail(err, "%s (HTTP %ld)%s%.*s",
		       err == -EACCES	   ? "the credentials are refused"
		       : status == 429	   ? "the server asks for a slower pace"
		       : status >= 500	   ? "the server has an error"
		       : status / 100 == 3 ? "the server points to another address"
					   : "the server refuses the request",
		       status, length ? ": " : "", (int)length, excuse);
}

static int explain_silence(const struct transfer *transfer, CURLcode result)
{
	const char *cause =
		*transfer->cause ? transfer->cause : libraries()->curl_easy_strerror(result);
	long err = 0;

	GET(OS_ERRNO, &err);
	if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
		return fr_fail(-EACCES, "the server's certificate cannot be trusted: %s", cause);
	if (result == CURLE_COULDNT_CONNECT && err)
		return fr_fail(-EAGAIN, "cannot connect: %s", strerror((int)err));
	if (result == CURLE_OPERATION_TIMEDOUT)
		return fr_fail(-EAGAIN, "the server does not answer in time");
	return fr_fail(-EAGAIN, "%s", cause);
}

int http_perform(const struct http_request *request, struct http_reply *reply)
{
	struct transfer own = { request, reply, .curl = must(libraries()->curl_easy_init()) };
	struct transfer *transfer = &own;
	curl_off_t seconds = 0;
	CURLcode result;

	*reply = (struct http_reply){ 0 };
	set_connection(transfer);
	set_headers(transfer);
	set_body(transfer);
	result = run(transfer);
	GET(RESPONSE_CODE, &reply->status);
	GET(RETRY_AFTER, &seconds);
	reply->retry_after = FR_MIN(FR_MAX(seconds, 0), RETRY_AFTER_MAX) * FR_SECOND;
	hide_secrets(request, reply->excuse);
	if (!own.err && reply->status >= 300)
		own.err = explain_answer(reply);
	else if (!own.err && result)
		own.err = explain_silence(transfer, result);
	libraries()->curl_easy_cleanup(own.curl);
	libraries()->curl_slist_free_all(own.headers);
	return own.err;
}

int http_collect(void *bytes, const char *data, size_t size)
{
	if (((struct fr_bytes *)bytes)->size + size > COLLECTED_MAX)
		return fr_fail(-EINVAL, "the answer is too long to be the right one");
	put_bytes(bytes, data, size);
	return 0;
}

char *http_base_url(const char *given)
{
	const struct libraries *lib = libraries();
	char *text, *tidy = NULL;
	CURLU *url;

	if (libraries_load())
		return NULL;
	url = must(lib->curl_url());
	text = must(strdup(given + strspn(given, " \t")));
	for (size_t length = strlen(text); length && strchr(" \t\r\n/", text[length - 1]);)
		text[--length] = '\0';
	if (strpbrk(text, "@?#"))
		fr_fail(-EINVAL, "the address cannot have a user, a password or parameters, which "
				 "others could see");
	else if (strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0)
		fr_fail(-EINVAL, "'%s' must begin with https:// or http://", text);
	else if (lib->curl_url_set(url, CURLUPART_URL, text, 0) ||
		 lib->curl_url_get(url, CURLUPART_URL, &tidy, 0))
		fr_fail(-EINVAL, "'%s' is not a valid address", text);
	free(text);
	text = tidy ? must(strndup(tidy, strlen(tidy) - (tidy[strlen(tidy) - 1] == '/'))) : NULL;
	lib->curl_free(tidy);
	lib->curl_url_cleanup(url);
	return text;
}

void put_url_part(struct fr_bytes *out, const char *text, size_t length)
{
	char *escaped =
		length ? must(libraries()->curl_easy_escape(NULL, text, (int)length)) : NULL;

	put(out, escaped ? escaped : "");
	libraries()->curl_free(escaped);
}
