/* recctl/agent/pyroscope.c - see pyroscope.h. */
#include "recctl/agent/pyroscope.h"

#include "recctl/agent/spelling.h"
#include "recctl/export/pprof.h"
#include "recctl/net/secret.h"
#include "recctl/output/escape.h"
#include "storage/error.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define SAMPLES_MAX 16000
/* Unpacked. It takes larger ones, but none that is above a tenant's burst. */
#define SIZE_LIMIT 2000000
#define VARIABLE "FLIGHTREC_PYROSCOPE_"

static void put_label(struct fr_bytes *out, const char *key, const char *value)
{
	size_t start;

	put_format(out, "%s%s=", out->data[out->size - 1] == '{' ? "" : ",", key);
	start = out->size;
	put_escaped(out, value, strlen(value), ESCAPE_PLAIN);
	for (size_t i = start; i < out->size; i++)
		out->data[i] = strchr(LABEL_FORBIDDEN, out->data[i]) ? '_' : out->data[i];
}

static void put_default(struct fr_bytes *out, const struct plan *plan, const char *key,
			const char *value)
{
	const struct label *label = plan->labels;

	while (label->key && strcmp(label->key, key) != 0)
		label++;
	if (!label->key && *value)
		put_label(out, key, value);
}

void put_series_name(struct fr_bytes *out, const struct plan *plan,
		     const struct fr_identity *identity)
{
	put_plain_name(out, identity->service);
	put_char(out, '{');
	put_default(out, plan, "host", identity->host);
	put_default(out, plan, "version", identity->build_id);
	for (const struct label *label = plan->labels; label->key; label++)
		put_label(out, label->key, label->value);
	put_bytes(out, "}", 2);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return (a->weight < b->weight) - (a->weight > b->weight);
}

/* A gzip member ends with it. */
static size_t unpacked_size(const struct fr_bytes *packed)
{
	uint32_t size;

	memcpy(&size, packed->data + packed->size - sizeof(size), sizeof(size));
	return le32toh(size);
}

void pyroscope_encode(enum profile_kind kind, struct sums *sums, struct stacks *stacks,
		      const struct profile_totals *totals, struct fr_bytes *out)
{
	const struct stack *others =
		stacks_push(stacks, &(struct stack){ 0 }, FRAME_ABSENT, "[other stacks]");
	size_t kept = FR_MIN(sums->count, SAMPLES_MAX - 1), size;

	qsort(sums->items, sums->count, sizeof(*sums->items), heaviest_first);
	do {
		struct pprof *pprof = pprof_open(kind, false);

		for (size_t i = 0; i < sums->count; i++) {
			struct sample sample = sums->items[i];

			sample.stack = i < kept ? sample.stack : others;
			pprof_add(pprof, &sample);
		}
		fr_bytes_clear(out);
		pprof_encode(pprof, totals, out);
		pprof_close(pprof);
		size = unpacked_size(out);
		kept = kept * (SIZE_LIMIT / 10 * 9) / size;
	} while (size >= SIZE_LIMIT);
}

struct credentials {
	struct secret user, password, token, tenant;
};

static int read_credentials(struct credentials *all)
{
	int err = secret_read(VARIABLE "USER", &all->user);

	err = err ? err : secret_read(VARIABLE "PASSWORD", &all->password);
	err = err ? err : secret_read(VARIABLE "TOKEN", &all->token);
	err = err ? err : secret_read(VARIABLE "TENANT", &all->tenant);
	if (!err && *all->token.text && *all->user.text)
		return fr_fail(-EINVAL, "set " VARIABLE "TOKEN or " VARIABLE "USER, but not both");
	if (!err && *all->password.text && !*all->user.text)
		return fr_fail(-EINVAL, VARIABLE "PASSWORD is set, but " VARIABLE "USER is not");
	return err;
}

int pyroscope_check_credentials(void)
{
	struct credentials credentials;

	return read_credentials(&credentials);
}

int pyroscope_send(const char *url, const struct upload *upload, struct http_reply *reply)
{
	struct credentials credentials;
	struct fr_bytes address = { 0 };
	int err = read_credentials(&credentials);

	*reply = (struct http_reply){ 0 };
	if (err)
		return err;
	put_format(&address,
		   "%s/ingest?format=pprof&spyName=flightrec&from=%" PRId64 "&until=%" PRId64
		   "&name=",
		   url, upload->start_ns, upload->end_ns);
	put_url_part(&address, upload->name, strlen(upload->name));
	put_char(&address, '\0');
	err = http_perform(
		&(struct http_request){
			.url = (const char *)address.data,
			.post = &upload->profile,
			.headers = { { "Content-Type", "application/octet-stream", false },
				     { "X-Scope-OrgID", credentials.tenant.text, false } },
			.user = credentials.user.text,
			.password = credentials.password.text,
			.token = credentials.token.text,
		},
		reply);
	fr_bytes_free(&address);
	return err;
}
