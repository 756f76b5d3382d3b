/* recctl/commands/agent.c - recctl agent: reads its flags into a plan, and has that carried out.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/agent/places.h"
#include "recctl/agent/pyroscope.h"
#include "recctl/agent/throttler.h"
#include "recctl/commands/flags.h"
#include "recctl/net/clickhouse.h"
#include "recctl/net/s3.h"
#include "recctl/output/put.h"
#include "storage/clock.h"
#include "storage/error.h"
#include "storage/units.h"

#include <stdlib.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define SPAN_LONGEST (FR_SECOND * 86400 * 364)

/* A flag that would do nothing is more likely a mistake than a wish. */
static int check_companions(const struct call *call)
{
	static const struct {
		const char *flag, *needs, *or_else;
	} rules[] = {
		{ "types", "profiles", "pyroscope" },	 { "duration", "profiles", "pyroscope" },
		{ "interval", "profiles", "pyroscope" }, { "delay", "profiles", "pyroscope" },
		{ "rounds", "profiles", "pyroscope" },	 { "max-age", "profiles", NULL },
		{ "max-size", "profiles", NULL },	 { "label", "pyroscope", NULL },
		{ "events", "clickhouse", NULL },	 { "cluster", "clickhouse", NULL },
		{ "linger", "clickhouse", NULL },
	};

	if (!call_flag(call, "profiles") && !call_flag(call, "pyroscope") &&
	    !call_flag(call, "s3") && !call_flag(call, "clickhouse")) {
		report(0, "the agent needs a destination");
		return hint(STATUS_USAGE, "give --profiles, --pyroscope, --s3 or --clickhouse");
	}
	for (size_t i = 0; i < FR_COUNT(rules); i++)
		if (call_flag(call, rules[i].flag) && !call_flag(call, rules[i].needs) &&
		    !(rules[i].or_else && call_flag(call, rules[i].or_else)))
			return report(STATUS_USAGE, "--%s needs --%s%s%s", rules[i].flag,
				      rules[i].needs, rules[i].or_else ? " or --" : "",
				      rules[i].or_else ? rules[i].or_else : "");
	return STATUS_OK;
}

/* The processes' own grammar, so that none of them will refuse it. */
static int read_period(struct plan *plan, enum profile_kind kind, const char *period)
{
	struct fr_settings *settings = must(malloc(sizeof(*settings)));
	int status = STATUS_OK;

	free(plan->settings[kind]);
	plan->settings[kind] = new_text("%s=%s", profile_about[kind].name, period);
	fr_settings_init(settings);
	if (fr_settings_parse(settings, plan->settings[kind], true))
		status = report(STATUS_USAGE, "--types: %s", frec_error());
	else if (is_switched(kind) &&
		 !settings->numbers[FR_KEY_KNOBS +
				    (kind == PROFILE_CPU ? FR_KNOB_CPU : FR_KNOB_WALL)])
		status = report(STATUS_USAGE, "--types: to do without %s, leave it out",
				profile_about[kind].name);
	free(settings);
	return status;
}

static int read_type(struct plan *plan, char *item)
{
	char *period = strchr(item, '=');

	if (period)
		*period++ = '\0';
	for (enum profile_kind kind = 0; kind < ROUND_KINDS; kind++) {
		if (!is_spelling_of(item, profile_about[kind].name))
			continue;
		if (period && !is_switched(kind))
			return report(STATUS_USAGE, "--types: heap takes no value, since the agent "
						    "reads it only where it is on");
		return read_period(plan, kind, period ? period : "on");
	}
	return report(STATUS_USAGE, "--types: there is no '%s'; they are cpu, wall and heap", item);
}

static int read_types(const struct call *call, struct plan *plan)
{
	struct patterns items = { 0 };
	int status = STATUS_OK;

	plan->kinds_named = call_flag(call, "types");
	for (const char *const *list = call_flags(call, "types"); *list && !status; list++)
		if (!patterns_add(&items, *list, ","))
			status = report(STATUS_USAGE, "--types is empty");
	if (!plan->kinds_named)
		patterns_add(&items, "cpu,heap", ",");
	for (size_t i = 0; i < items.count && !status; i++)
		status = read_type(plan, items.items[i].text);
	patterns_free(&items);
	return status;
}

static int read_rounds(const struct call *call, struct plan *plan)
{
	const char *size = call_flag(call, "max-size");
	char busy[FR_UNITS_MAX], interval[FR_UNITS_MAX];

	if (read_types(call, plan) ||
	    call_span(call, "duration", FR_MILLISECOND, SPAN_LONGEST, &plan->duration) ||
	    call_span(call, "interval", FR_MILLISECOND, SPAN_LONGEST, &plan->interval) ||
	    call_span(call, "delay", 0, SPAN_LONGEST, &plan->delay) ||
	    call_span(call, "max-age", FR_MILLISECOND, SPAN_LONGEST, &plan->max_age) ||
	    call_number(call, "rounds", &plan->rounds))
		return STATUS_USAGE;
	if (size && fr_parse_size(size, &plan->max_size))
		return report(STATUS_USAGE, "--max-size: %s", frec_error());
	if (plan->once && (call_flag(call, "rounds") || call_flag(call, "interval")))
		return report(STATUS_USAGE, "--once goes with neither --rounds nor --interval");
	plan->rounds = plan->once ? 1 : plan->rounds;
	if (!plan->once && FR_MAX(throttler_busy_time(plan), plan->duration) > plan->interval)
		return report(
			STATUS_USAGE, "the rounds take %s, which is more than the --interval of %s",
			fr_spell_duration(
				(uint64_t)FR_MAX(throttler_busy_time(plan), plan->duration), busy),
			fr_spell_duration((uint64_t)plan->interval, interval));
	return STATUS_OK;
}

static int check_label(const struct plan *plan, const struct label *label)
{
	const char *key = label->key;

	if (!*key || !*label->value)
		return report(STATUS_USAGE, "--label takes KEY=VALUE");
	if (strlen(key) > LABEL_KEY_MAX || strlen(label->value) > LABEL_VALUE_MAX)
		return report(STATUS_USAGE, "--label: a key may have %d bytes, and a value %d",
			      LABEL_KEY_MAX, LABEL_VALUE_MAX);
	if (!strchr(LETTERS, *key) || key[strspn(key, LETTERS "0123456789.")])
		return report(STATUS_USAGE,
			      "--label '%s': a key begins with a letter, and has only letters, "
			      "digits, _ and .",
			      key);
	if (!strncmp(key, "__", 2) || !strcmp(key, "service_name"))
		return report(STATUS_USAGE, "--label '%s': Pyroscope sets that one itself", key);
	if (strpbrk(label->value, LABEL_FORBIDDEN))
		return report(STATUS_USAGE,
			      "--label '%s': a value cannot have a comma or a brace; give one "
			      "--label for each",
			      key);
	for (const struct label *other = plan->labels; other < label; other++)
		if (!strcmp(other->key, key))
			return report(STATUS_USAGE, "--label '%s' is given twice", key);
	return STATUS_OK;
}

static int read_pyroscope(const struct call *call, struct plan *plan)
{
	const char *url = call_flag(call, "pyroscope");
	struct label *label = plan->labels;
	char *end;

	if (!url)
		return STATUS_OK;
	if (!(plan->pyroscope = http_base_url(url)) || pyroscope_check_credentials())
		return report(STATUS_USAGE, "--pyroscope: %s", frec_error());
	/* Its documents give the address both ways. */
	end = strrchr(plan->pyroscope, '/');
	if (end[-1] != '/' && !strcmp(end, "/ingest"))
		*end = '\0';
	for (const char *const *text = call_flags(call, "label"); *text; text++, label++) {
		size_t length = strcspn(*text, "=");
		const char *value = *text + length + ((*text)[length] == '=');

		if (label == plan->labels + LABELS_MAX)
			return report(STATUS_USAGE, "there may be %d labels at most", LABELS_MAX);
		*label = (struct label){ without_spaces(*text, length),
					 without_spaces(value, strlen(value)) };
		if (check_label(plan, label))
			return STATUS_USAGE;
	}
	return STATUS_OK;
}

static int read_clickhouse(const struct call *call, struct plan *plan)
{
	const char *const *urls = call_flags(call, "clickhouse");

	_Static_assert(SERVERS_MAX >= REPEATS_MAX, "each has its place");
	for (size_t i = 0; urls[i]; i++)
		if (!(plan->clickhouse[i] = http_base_url(urls[i])) ||
		    clickhouse_check_credentials())
			return report(STATUS_USAGE, "--clickhouse: %s", frec_error());
	if (plan->clickhouse[1] && !plan->cluster)
		return report(STATUS_USAGE, "several --clickhouse are the shards of one --cluster");
	if (plan->cluster && !*plan->cluster)
		return report(STATUS_USAGE, "--cluster is empty");
	if (call_events(call, &plan->events) ||
	    call_span(call, "linger", 0, SPAN_LONGEST, &plan->linger))
		return STATUS_USAGE;
	return STATUS_OK;
}

static int check_s3(const char *name)
{
	struct s3 s3;
	int err = s3_open(&s3, name);

	s3_close(&s3);
	return err ? report(STATUS_USAGE, "--s3: %s", frec_error()) : STATUS_OK;
}

static int read_state(const char *given, struct plan *plan)
{
	if (given && (!*given || snprintf(plan->state, PATH_MAX, "%s", given) >= PATH_MAX))
		return report(STATUS_USAGE, "--state is %s", *given ? "too long" : "empty");
	if (given || !fr_default_dir(".agent", plan->state))
		return STATUS_OK;
	if (!plan->pyroscope && !plan->s3 && !plan->clickhouse[0])
		return STATUS_OK;
	return report(STATUS_USAGE, "there is no HOME for the agent's progress; give a --state");
}

static int read_plan(const struct call *call, struct plan *plan)
{
	int status = STATUS_OK;

	if (check_companions(call) || read_rounds(call, plan) || read_pyroscope(call, plan) ||
	    read_clickhouse(call, plan) || (plan->s3 && check_s3(plan->s3)) ||
	    read_state(call_flag(call, "state"), plan))
		return STATUS_USAGE;
	if (plan->profiles && !*plan->profiles)
		return report(STATUS_USAGE, "--profiles is empty");
	for (size_t i = 0; i < plan->source_count && !status; i++)
		status = places_check(plan->sources[i]);
	return status;
}

static int run(const struct call *call)
{
	/* Static, since it lasts as long as each of the agent's processes. */
	static struct plan plan = {
		.max_age = FR_SECOND * 86400,
		.max_size = 256 * FR_MIB,
		.duration = 10 * FR_SECOND,
		.interval = 60 * FR_SECOND,
		.linger = 15 * FR_SECOND,
	};
	int status;

	plan.sources = call->operands;
	plan.source_count = (size_t)call->operand_count;
	plan.once = call_flag(call, "once");
	plan.profiles = call_flag(call, "profiles");
	plan.s3 = call_flag(call, "s3");
	plan.cluster = call_flag(call, "cluster");
	status = read_plan(call, &plan);
	return status ? status : supervise(&plan);
}

const struct command agent_command = {
	.name = "agent",
	.operands = "[SOURCE]...",
	.operands_max = INT_MAX,
	.purpose = "Profile continuously, and send recordings to S3 and ClickHouse",
	.details =
		"Without a SOURCE it serves every recording process that it can reach. A SOURCE may\n"
		"also be a pattern of directories, in quotes. It sends only to the destinations that\n"
		"are given. SIGUSR1 pauses the profiling, SIGUSR2 resumes it, and SIGTERM ends all.\n"
		"\n"
		"Credentials are in these variables, or in the file that NAME_FILE names:\n"
		"  Pyroscope   FLIGHTREC_PYROSCOPE_USER, _PASSWORD, _TOKEN and _TENANT\n"
		"  S3          AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, with\n"
		"              AWS_REGION and AWS_ENDPOINT_URL\n"
		"  ClickHouse  CLICKHOUSE_USER and CLICKHOUSE_PASSWORD\n",
	.examples = "  recctl agent app --profiles /var/lib/profiles/\n"
		    "  recctl agent --pyroscope https://profiles.example --label region=eu\n"
		    "  recctl agent '/var/lib/*/rec' --s3 s3://recordings/prod --once\n"
		    "  recctl agent --clickhouse http://fleet:8123 --events app.Request\n",
	.flags = {
		{ .name = "profiles", .value = "PREFIX",
		  .help = "write pprof files whose paths begin so" },
		{ .name = "pyroscope", .value = "URL", .help = "send profiles to Pyroscope" },
		{ .name = "s3", .value = "URL", .help = "send chunks and dumps to s3://BUCKET/PATH" },
		{ .name = "clickhouse", .value = "URL", .repeats = true,
		  .help = "send the index, samples and events there" },
		{ .name = "once", .help = "take one round, send what there is, and end" },
		{ .name = "state", .value = "DIR", .help = "where the progress is kept" },
		{ .name = "types", .value = "LIST", .repeats = true,
		  .help = "of cpu=10ms, wall=100ms and heap; default cpu,heap" },
		{ .name = "duration", .value = "SPAN", .help = "of a round; default 10s" },
		{ .name = "interval", .value = "SPAN",
		  .help = "each has one round of each type; default 60s" },
		{ .name = "delay", .value = "SPAN", .help = "before the first interval" },
		{ .name = "rounds", .value = "N", .help = "end the profiling after N of each type" },
		{ .name = "max-age", .value = "SPAN", .help = "of the files; default 24h" },
		{ .name = "max-size", .value = "SIZE", .help = "of all the files; default 256MiB" },
		{ .name = "label", .value = "KEY=VALUE", .repeats = true,
		  .help = "for Pyroscope, beside host and version" },
		FLAG_EVENTS("the types whose events go to ClickHouse"),
		{ .name = "cluster", .value = "NAME",
		  .help = "make Distributed tables over that cluster" },
		{ .name = "linger", .value = "SPAN",
		  .help = "the least time between inserts; default 15s" },
	},
	.run = run,
};
