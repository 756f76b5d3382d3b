/* recctl/commands/dump.c - recctl dump: saves a source as one plain JFR file.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/command.h"
#include "recctl/output/escape.h"
#include "recctl/output/human.h"
#include "recctl/output/target.h"
#include "recctl/recording.h"
#include "recctl/rewrite/rewrite.h"
#include "recctl/source/source.h"

#include <ctype.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

#define SERVICE_MAX 64

struct dump {
	struct range range;
	struct target target;
	char default_name[NAME_MAX];
	uint64_t chunks;
	uint64_t events;
	uint64_t bytes;
};

/* The service's name is recorded text, and must not choose the directory. */
static void choose_name(char name[NAME_MAX], struct fr_jfr_string service)
{
	char safe[SERVICE_MAX + 1] = "", stamp[32];
	time_t now = time(NULL);
	struct tm local;

	for (size_t i = 0; i < FR_MIN(service.length, SERVICE_MAX); i++) {
		safe[i] = service.bytes[i];
		if (!isalnum((unsigned char)safe[i]) && safe[i] != '-' && safe[i] != '.')
			safe[i] = '_';
	}
	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
	snprintf(name, NAME_MAX, "flightrec-%s-%s.jfr", *safe ? safe : "unknown", stamp);
	for (unsigned i = 2; !access(name, F_OK); i++)
		snprintf(name, NAME_MAX, "flightrec-%s-%s-%u.jfr", *safe ? safe : "unknown", stamp,
			 i);
}

static int write_chunk(struct dump *dump, struct fr_jfr_chunk *from, const struct rewritten *chunk)
{
	uint8_t header[FR_JFR_HEADER_SIZE];
	int status = STATUS_OK;

	if (chunk->header.size > FR_JFR_CHUNK_MAX)
		return report(STATUS_FAILED, "a chunk would grow to 2 GiB, which no tool can read");
	if (!dump->target.name) {
		choose_name(dump->default_name, recording_of(from).service);
		status = target_open(&dump->target, dump->default_name);
	}
	fr_jfr_header_encode(&chunk->header, header);
	if (!status)
		status = target_write(&dump->target, header, sizeof(header));
	if (!status)
		status = target_write(&dump->target, chunk->body,
				      chunk->header.size - sizeof(header));
	dump->chunks++;
	dump->events += chunk->events;
	dump->bytes += chunk->header.size;
	return status;
}

static int copy(struct dump *dump, struct source *source)
{
	struct rewriter *rewriter = rewriter_open(&dump->range);
	struct rewritten rewritten;
	struct fr_jfr_chunk *chunk;
	int status = STATUS_OK;

	while (!status && (chunk = source_next(source)))
		if (rewrite_chunk(rewriter, chunk, &rewritten))
			status = write_chunk(dump, chunk, &rewritten);
	rewriter_close(rewriter);
	return status;
}

static void announce(const struct dump *dump)
{
	const char *name = dump->target.name;
	struct fr_bytes line = { 0 };

	put(&line, "Wrote ");
	put_count(&line, dump->events, "event");
	put(&line, " in ");
	put_count(&line, dump->chunks, "chunk");
	put(&line, " (");
	put_size(&line, dump->bytes);
	put(&line, ") to ");
	put_escaped(&line, name, strlen(name), ESCAPE_PLAIN);
	put_char(&line, '\n');
	output_send(dump->target.is_stdout ? stderr : stdout, &line);
	fr_bytes_free(&line);
}

static int report_nothing(const struct dump *dump, const char *source)
{
	if (range_is_all(&dump->range))
		return report(STATUS_FAILED, "%s has nothing that can be saved", source);
	report(0, "%s has no events in that time, so nothing was written", source);
	return hint(STATUS_FAILED, "'recctl summary' shows the time that it covers");
}

static int run(const struct call *call)
{
	const char *output = call_flag(call, "output");
	struct dump dump = { 0 };
	int status = call_range(call, &dump.range), input;
	struct source *source;

	if (!status)
		status = source_open(call->operands[0], &source);
	if (status)
		return status;
	if (output)
		status = target_open(&dump.target, output);
	if (!status)
		status = copy(&dump, source);
	input = source_close(source);
	if (!status && input == STATUS_FAILED)
		status = STATUS_FAILED;
	if (!status && !dump.chunks)
		status = report_nothing(&dump, call->operands[0]);
	if (!status)
		status = target_commit(&dump.target);
	if (!status)
		announce(&dump);
	target_close(&dump.target);
	return status ? status : input;
}

const struct command dump_command = {
	.name = "dump",
	.operands = "SOURCE",
	.operands_min = 1,
	.operands_max = 1,
	.purpose = "Save events as one plain JFR file, for any JFR tool",
	.details = "The file is readable only by its owner, and appears when it is whole.\n"
		   "Without -o it is flightrec-SERVICE-TIME.jfr in the current directory.\n"
		   "The recordings of several processes are merged.\n",
	.examples = "  recctl dump 4711\n"
		    "  recctl dump /var/lib/app/rec --since 14:03 --until 14:05 -o incident.jfr\n"
		    "  recctl dump app -o - | gzip >app.jfr.gz\n",
	.flags = {
		{ .name = "output", .letter = 'o', .value = "FILE", .help = "where to write; - is standard output" },
		FLAG_SINCE,
		FLAG_UNTIL,
	},
	.run = run,
};
