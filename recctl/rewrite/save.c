/* recctl/rewrite/save.c - see save.h. */
#include "recctl/rewrite/save.h"

#include "recctl/gzip.h"
#include "recctl/output/escape.h"
#include "recctl/output/human.h"
#include "recctl/recording.h"
#include "recctl/source/source.h"
#include "repository/identity.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SERVICE_MAX 64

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

/* Mission Control cannot read linked blocks. */
static void pack_lz4(struct fr_bytes *out, const uint8_t *chunk, size_t size)
{
	const LZ4F_preferences_t preferences = {
		.frameInfo = { .blockMode = LZ4F_blockIndependent,
			       .contentChecksumFlag = LZ4F_contentChecksumEnabled },
	};
	size_t room = LZ4F_compressFrameBound(size, &preferences);

	size = LZ4F_compressFrame(must(fr_bytes_room(out, room)), room, chunk, size, &preferences);
	if (LZ4F_isError(size))
		out_of_memory();
	out->size += size;
}

static int choose_packing(struct save *save)
{
	static const char *const others[] = { ".br", ".bz2", ".xz", ".zip", ".zst" };
	const char *suffix = strrchr(save->output, '.');

	if (!suffix)
		return STATUS_OK;
	if (!strcasecmp(suffix, ".lz4"))
		save->pack = pack_lz4;
	if (!strcasecmp(suffix, ".gz"))
		save->pack = gzip_pack;
	for (size_t i = 0; i < FR_COUNT(others); i++) {
		if (!strcasecmp(suffix, others[i])) {
			report(0, "cannot write %s: recctl does not compress as %s", save->output,
			       suffix);
			return hint(STATUS_USAGE, "end the name in .jfr, .jfr.gz or .jfr.lz4");
		}
	}
	return STATUS_OK;
}

static bool find_file(const char *name, int standard, struct stat *file)
{
	return !(strcmp(name, "-") ? stat(name, file) : fstat(standard, file)) &&
	       S_ISREG(file->st_mode);
}

/* Chunks are in a directory that is named by their recording's id. */
static bool is_in_a_recording(const char *name)
{
	char *path = realpath(name, NULL);
	bool inside = path && fr_is_id(basename(dirname(path)));

	free(path);
	return inside;
}

/* What is cut, scrubbed or damaged would be lost for good. */
int protect_source(const char *source, const char *output)
{
	struct stat from, to;

	if (!find_file(output, STDOUT_FILENO, &to))
		return STATUS_OK;
	if (find_file(source, STDIN_FILENO, &from) && from.st_dev == to.st_dev &&
	    from.st_ino == to.st_ino)
		report(0, "the output is the source itself, which would be lost");
	else if (is_in_a_recording(output))
		report(0, "%s is part of a recording, which would be lost", output);
	else
		return STATUS_OK;
	return hint(STATUS_USAGE,
		    "write to another file, and look at it before you remove this one");
}

static int cannot_hold(void)
{
	return report(STATUS_FAILED, "cannot keep the output in a temporary file: %s",
		      strerror(errno));
}

static int open_output(struct save *save)
{
	int status = target_open(&save->target, save->output);

	if (status || !save->scrub || save->target.path)
		return status;
	save->held = tmpfile();
	return save->held ? STATUS_OK : cannot_hold();
}

static int write_chunk(struct save *save, const struct rewritten *chunk, struct fr_bytes *packed)
{
	const uint8_t *bytes = chunk->bytes;
	size_t size = chunk->size;

	if (size > FR_JFR_CHUNK_MAX)
		return report(STATUS_FAILED, "a chunk would grow to 2 GiB, which no tool can read");
	if (save->pack) {
		fr_bytes_clear(packed);
		save->pack(packed, bytes, size);
		bytes = packed->data;
		size = packed->size;
	}
	save->chunks++;
	save->events += chunk->events;
	save->bytes += size;
	if (save->held)
		return fwrite(bytes, size, 1, save->held) ? STATUS_OK : cannot_hold();
	return target_write(&save->target, bytes, size);
}

static int copy(struct save *save, struct source *source)
{
	struct rewriter *rewriter = rewriter_open(&save->range, save->scrub);
	struct fr_bytes packed = { 0 };
	struct rewritten rewritten;
	struct fr_jfr_chunk *chunk;
	int status = STATUS_OK;

	while (!status && (chunk = source_next(source))) {
		if (!rewrite_chunk(rewriter, chunk, &rewritten))
			continue;
		if (!save->target.name) {
			choose_name(save->default_name, recording_of(chunk).service);
			status = target_open(&save->target, save->default_name);
		}
		if (!status)
			status = write_chunk(save, &rewritten, &packed);
	}
	fr_bytes_free(&packed);
	rewriter_close(rewriter);
	return status;
}

static int report_nothing(const struct save *save)
{
	if (range_is_all(&save->range))
		return report(STATUS_FAILED, "%s has nothing that can be saved",
			      source_title(save->source));
	report(0, "%s has no events in that time, so nothing was written",
	       source_title(save->source));
	return hint(STATUS_FAILED, "'recctl summary' shows the time that it covers");
}

int save_write(struct save *save)
{
	int status = save->output ? choose_packing(save) : STATUS_OK;
	struct source *source;

	if (!status && save->output)
		status = protect_source(save->source, save->output);
	if (!status)
		status = source_open(save->source, &source);
	if (status)
		return status;
	source_limit(source, &save->range);
	if (save->output)
		status = open_output(save);
	if (!status)
		status = copy(save, source);
	save->input = source_close(source);
	if (!status && save->input == STATUS_FAILED)
		return STATUS_FAILED;
	return status || save->chunks ? status : report_nothing(save);
}

static int release_held(struct save *save)
{
	char block[OUTPUT_BATCH];
	int status = fseek(save->held, 0, SEEK_SET) ? cannot_hold() : STATUS_OK;

	for (size_t size; !status && (size = fread(block, 1, sizeof(block), save->held));)
		status = target_write(&save->target, block, size);
	return !status && ferror(save->held) ? cannot_hold() : status;
}

int save_commit(struct save *save)
{
	int status = save->held ? release_held(save) : STATUS_OK;

	return status ? status : target_commit(&save->target);
}

FILE *save_messages(const struct save *save)
{
	return save->target.is_stdout ? stderr : stdout;
}

static void announce(const struct save *save)
{
	const char *name = save->target.name;
	struct fr_bytes line = { 0 };

	put(&line, "Wrote ");
	put_count(&line, save->events, "event");
	put(&line, " in ");
	put_count(&line, save->chunks, "chunk");
	put(&line, " (");
	put_size(&line, save->bytes);
	put(&line, ") to ");
	put_escaped(&line, name, strlen(name), ESCAPE_PLAIN);
	put_char(&line, '\n');
	output_send(save_messages(save), &line);
	fr_bytes_free(&line);
}

int save_close(struct save *save, int status)
{
	if (!status)
		announce(save);
	if (save->held)
		fclose(save->held);
	target_close(&save->target);
	return status ? status : save->input;
}
