/* recctl/export/html.c - writes the page: its source from page/, and a digest as its data.
 *
 * The data is JSON, gzipped, in base64. That keeps the page small, and no recorded byte ever
 * meets the HTML parser. page/model.js describes the members.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/export/digest.h"
#include "recctl/export/text.h"
#include "recctl/gzip.h"
#include "recctl/output/human.h"
#include "storage/clock.h"

#include <time.h>

/* With a third more for base64, and the page's own text, this is under 10 MB. */
#define PACKED_MAX 7300000
#define DATA_MARK "@DATA@"

/* page/page.html with its style and scripts in it. The build makes this. */
extern const char page_source[];

static void put_text(struct fr_bytes *out, struct fr_jfr_string text)
{
	put_shown(out, text.bytes, text.length);
}

static void put_heading(struct fr_bytes *out, const struct digest *digest)
{
	const struct timeline *timeline = &digest->timeline;
	const struct profile_totals *totals = profile_totals(digest->profile);
	int64_t began = FR_MAX(totals->start_ns, timeline->first * timeline_width(timeline));
	time_t start = began / FR_JFR_NS_PER_SECOND;
	const char *source = basename(source_title(digest->job->source));
	struct tm local = { 0 };

	put_format(out, "\"began\":%jd,\"length\":%jd,\"title\":", began / FR_MILLISECOND,
		   totals->end_ns - totals->start_ns);
	if (digest->services.count == 1)
		put_text(out, names_text(&digest->services, 0));
	else
		put_shown(out, source, strlen(source));
	localtime_r(&start, &local);
	put_format(out, ",\"zone\":%ld,\"processCount\":%zu,\"processes\":[", local.tm_gmtoff,
		   digest->processes.count);
	for (size_t i = 0; i < FR_MIN(digest->processes.count, DIGEST_PROCESSES); i++) {
		put(out, i ? "," : "");
		put_text(out, names_text(&digest->processes, i));
	}
	put_char(out, ']');
}

static void put_profiles(struct fr_bytes *out, enum profile_kind first)
{
	static const char *const units[] = { "nanoseconds", "bytes", "count" };
	static const char *const words[PROFILE_KINDS][2] = {
		[PROFILE_CPU] = { "CPU", "sample" },
		[PROFILE_WALL] = { "Wall clock", "sample" },
		[PROFILE_HEAP] = { "Allocations", "sample" },
		[PROFILE_LIVE] = { "Live heap", "sample" },
		[PROFILE_LOCKS] = { "Locks", "wait" },
		[PROFILE_FAULTS] = { "Page faults", "fault" },
	};

	put_format(out, ",\"firstProfile\":%d,\"profiles\":[", first);
	for (int kind = 0; kind < PROFILE_KINDS; kind++)
		put_format(out, "%s{\"root\":%d,\"label\":\"%s\",\"noun\":\"%s\",\"unit\":\"%s\"}",
			   kind ? "," : "", kind, words[kind][0], words[kind][1],
			   units[profile_about[kind].unit]);
	put_char(out, ']');
}

/* Nothing if the count is 0. */
static void put_notice(struct fr_bytes *out, uint64_t count, const char *noun, const char *text)
{
	if (!count)
		return;
	put(out, out->data[out->size - 1] == '[' ? "\"" : ",\"");
	if (noun)
		put_count(out, count, noun);
	put_format(out, "%s\"", text);
}

static void put_notices(struct fr_bytes *out, const struct digest *digest, int status)
{
	const struct profile_totals *totals = profile_totals(digest->profile);

	put(out, ",\"notices\":[");
	put_notice(out, status == STATUS_DAMAGED, NULL,
		   "Part of the input was damaged, and is left out.");
	put_notice(out, totals->losses.lost, "event",
		   " lost, so figures may be too low. Red marks under the timeline say when.");
	put_notice(out, totals->losses.bytes, "byte",
		   " of events lost, so figures may be too low.");
	put_notice(out, totals->losses.throttled, "event",
		   " over the rate limit, and not recorded.");
	put_notice(out, totals->losses.stacks, "event",
		   " without a stack, for which there was no room.");
	put_notice(out, digest->crash_count - FR_MIN(digest->crash_count, DIGEST_CRASHES),
		   "more crashed run", " not shown.");
	put_notice(out, style_filters(&digest->job->style), NULL,
		   "Only the samples and events that pass the filters are shown.");
	put_notice(out, digest->tree.merged, NULL,
		   "The lightest stacks are merged into [smaller stacks], to keep this page small. "
		   "A page of a shorter time (--since, --until) has more of them.");
	for (size_t i = 0; i < digest->problems.count; i++) {
		put(out, out->data[out->size - 1] == '[' ? "" : ",");
		put_text(out, names_text(&digest->problems, i));
	}
	put_char(out, ']');
}

static void put_events(struct fr_bytes *out, const char *name, const struct timeline *timeline,
		       const struct slow_event *events, size_t count)
{
	int64_t origin = timeline->first * timeline_width(timeline);

	put_format(out, ",\"%s\":[", name);
	for (size_t i = 0; i < count; i++)
		put_format(out, "%s{\"start\":%.6f,\"duration\":%jd,%s}", i ? "," : "",
			   (double)(FR_MAX(events[i].start_ns, 0) - origin) / 1e6,
			   events[i].duration_ns, events[i].text);
	put_char(out, ']');
}

static void put_data(struct fr_bytes *out, struct digest *digest, int status)
{
	size_t count;
	const struct slow_event *slowest = slowest_settle(&digest->slowest, &count);

	put_char(out, '{');
	put_heading(out, digest);
	put_profiles(out, digest->job->kind);
	put_notices(out, digest, status);
	put_events(out, "slowest", &digest->timeline, slowest, count);
	put_events(out, "crashes", &digest->timeline, digest->crashes,
		   FR_MIN(digest->crash_count, DIGEST_CRASHES));
	put_char(out, ',');
	put_timeline(out, &digest->timeline);
	put_char(out, ',');
	put_tree(out, &digest->tree);
	put_char(out, '}');
}

/* Without padding, which atob() does not need. */
static void put_base64(struct fr_bytes *out, const struct fr_bytes *bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t bit = 0; bit < 8 * bytes->size; bit += 6) {
		size_t at = bit / 8;
		unsigned pair = (unsigned)bytes->data[at] << 8 |
				(at + 1 < bytes->size ? bytes->data[at + 1] : 0u);

		put_char(out, digits[pair >> (10 - bit % 8) & 63]);
	}
}

static void send_page(struct digest *digest, int status)
{
	const char *mark = strstr(page_source, DATA_MARK);
	struct fr_bytes text = { 0 }, packed = { 0 };

	do {
		fr_bytes_clear(&packed);
		put_data(&text, digest, status);
		gzip_pack(&packed, text.data, text.size);
		fr_bytes_free(&text);
	} while (packed.size > PACKED_MAX && tree_shrink(&digest->tree));
	put_bytes(&text, page_source, (size_t)(mark - page_source));
	put_base64(&text, &packed);
	put(&text, mark + strlen(DATA_MARK));
	output_send(digest->job->out, &text);
	fr_bytes_free(&text);
	fr_bytes_free(&packed);
}

int export_html(struct export_job *job)
{
	struct digest *digest;
	int status = digest_read(job, &digest);

	if (has_result(status) && !digest->timeline.count) {
		report(0, "%s has nothing%s to show", source_title(job->source),
		       range_is_all(&job->choice.range) ? "" : " in that time");
		status = hint(STATUS_FAILED, "'recctl summary' shows the time that it covers");
	}
	if (has_result(status)) {
		profile_report_losses(digest->profile);
		if (job->kind_given)
			profile_report_empty(digest->profile, job->kind);
		send_page(digest, status);
	}
	digest_close(digest);
	return status;
}
