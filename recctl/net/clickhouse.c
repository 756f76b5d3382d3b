/* recctl/net/clickhouse.c - see clickhouse.h. */
#include "recctl/net/clickhouse.h"

#include "recctl/net/secret.h"
#include "recctl/output/put.h"
#include "storage/error.h"

#include <errno.h>

#define EXCEPTION "DB::Exception: "
#define ID_IN_USE "Code: 216"
#define URL_MAX 16000 /* in older servers */

struct credentials {
	struct secret user, password;
};

static int read_credentials(struct credentials *credentials)
{
	int err = secret_read("CLICKHOUSE_USER", &credentials->user);

	return err ? err : secret_read("CLICKHOUSE_PASSWORD", &credentials->password);
}

int clickhouse_check_credentials(void)
{
	struct credentials credentials;

	return read_credentials(&credentials);
}

/* The status says little: older servers give 500 for a slip in the SQL. */
static int explain(const struct http_reply *reply, int err)
{
	const char *message = strstr(reply->excuse, EXCEPTION), *end;

	if (!message)
		return err;
	if (!strncmp(reply->excuse, ID_IN_USE, strlen(ID_IN_USE)))
		err = -EALREADY;
	message += strlen(EXCEPTION);
	end = strstr(message, ", e.what()");
	return fr_fail(err, "%s%.*s", err == -EACCES ? "the credentials are refused: " : "",
		       (int)(end ? (size_t)(end - message) : strcspn(message, "\n")), message);
}

int clickhouse_run(const struct clickhouse_call *call, struct http_reply *reply)
{
	struct fr_bytes url = { 0 }, sql = { 0 };
	struct credentials credentials;
	int err = read_credentials(&credentials);

	*reply = (struct http_reply){ 0 };
	if (err)
		return err;
	/* Otherwise an error that comes late would follow a status of success. */
	put_format(&url, "%s/?wait_end_of_query=1", call->url);
	if (call->parameters && *call->parameters)
		put_format(&url, "&%s", call->parameters);
	/* Compressing by gzip would take longer than all else. Its own checksum is in no library.
	 */
	if (call->rows)
		put(&url,
		    "&decompress=1&http_native_compression_disable_checksumming_on_decompress=1");
	/* A GET is read-only. The setting would do too, but not for a user who may set none. */
	if (call->rows || call->reads) {
		put(&url, "&query=");
		put_url_part(&url, call->sql, strlen(call->sql));
	} else {
		put(&sql, call->sql);
	}
	if (url.size > URL_MAX) {
		fr_bytes_free(&url);
		return fr_fail(-EINVAL, "the statement is too long: as a URL it may have %d bytes",
			       URL_MAX);
	}
	put_char(&url, '\0');
	err = http_perform(
		&(struct http_request){
			.url = (const char *)url.data,
			.post = call->rows    ? call->rows
				: call->reads ? NULL
					      : &sql,
			.headers = { { "Content-Type", "application/octet-stream", false } },
			.user = *credentials.user.text || !*credentials.password.text
					? credentials.user.text
					: "default",
			.password = credentials.password.text,
			.patient = call->reads,
			.unrepeatable = call->rows != NULL,
			.receive = call->receive,
			.context = call->context,
		},
		reply);
	fr_bytes_free(&url);
	fr_bytes_free(&sql);
	return err ? explain(reply, err) : 0;
}

void put_sql_string(struct fr_bytes *out, const char *text)
{
	put_char(out, '\'');
	for (; *text; text++) {
		if (*text == '\'' || *text == '\\')
			put_char(out, '\\');
		put_char(out, *text);
	}
	put_char(out, '\'');
}
