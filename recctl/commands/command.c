/* recctl/commands/command.c - see command.h. */
#include "recctl/commands/command.h"

#include "storage/clock.h"
#include "storage/distance.h"
#include "storage/error.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

/* What getopt_long() returns for the first flag; no letter is as large. */
#define FIRST_FLAG 256
#define HELP_COLUMN 24
#define SLIP_MAX 2

static const char time_help[] =
	"T is a time ago (5m, '5 min ago', 1.5h), now, today, yesterday, a time of day "
	"(14:03:20),\n"
	"or an ISO date with or without a time ('2026-03-01 14:03', 2026-03-01T13:03:20.5Z).\n"
	"Without a zone it is local time. A time of day is its latest occurrence.\n";

static int flag_count(const struct command *command)
{
	int count = 0;

	while (count < FLAGS_MAX && command->flags[count].name)
		count++;
	return count;
}

static int flag_named(const struct command *command, const char *name)
{
	int index = flag_count(command) - 1;

	while (index >= 0 && strcmp(command->flags[index].name, name) != 0)
		index--;
	return index;
}

void command_help(const struct command *command)
{
	int count = flag_count(command);
	const char *options = count ? " [OPTION]..." : "";

	printf("Usage: recctl %s%s%s%s%s\n\n%s.\n", command->name, command->wraps ? options : "",
	       *command->operands ? " " : "", command->operands, command->wraps ? "" : options,
	       command->purpose);
	if (command->details)
		printf("\n%s", command->details);
	if (command->more_help)
		command->more_help();
	if (count)
		puts("\nOptions:");
	for (const struct flag *flag = command->flags; flag < command->flags + count; flag++) {
		int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

		width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
		printf("%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", flag->help);
	}
	if (flag_named(command, "since") >= 0)
		printf("\n%s", time_help);
	printf("\nExamples:\n%s", command->examples);
}

bool is_better_guess(const char *word, const char *candidate, const char *best)
{
	size_t distance = fr_distance(word, candidate);

	if (best && distance >= fr_distance(word, best))
		return false;
	return (distance <= SLIP_MAX && distance < strlen(word)) ||
	       (*word && !strncmp(word, candidate, strlen(word)));
}

static int point_to_help(const struct command *command)
{
	return hint(STATUS_USAGE, "'recctl help %s' shows how it is used", command->name);
}

static int refuse_name(const struct command *command, const char *argument)
{
	const char *best = NULL;
	char word[64];

	report(0, "%s has no option '%s'", command->name, argument);
	snprintf(word, sizeof(word), "%.*s", (int)strcspn(argument + 2, "="), argument + 2);
	if (flag_named(command, "format") >= 0 && (!strcmp(word, "json") || !strcmp(word, "csv")))
		return hint(STATUS_USAGE, "did you mean '--format %s'?", word);
	if (flag_named(command, "json") >= 0 && !strcmp(word, "format"))
		return hint(STATUS_USAGE, "it has '--json', and 'recctl export' more formats");
	for (int i = 0; i < flag_count(command); i++) {
		const char *name = command->flags[i].name, *dash = strchr(name, '-');

		if (is_better_guess(word, name, best) || (dash && !strcmp(word, dash + 1)))
			best = name;
	}
	return best ? hint(STATUS_USAGE, "did you mean '--%s'?", best) : point_to_help(command);
}

static int refuse_flag(const struct command *command, const char *argument)
{
	if (!optopt)
		return refuse_name(command, argument);
	if (optopt >= FIRST_FLAG)
		report(0, "--%s takes no value", command->flags[optopt - FIRST_FLAG].name);
	else
		report(0, "%s has no option '-%c'", command->name, optopt);
	return point_to_help(command);
}

/* The argument, if getopt_long() has just taken the start of a name for that flag. To allow that
 * would make the agent's --profiles of --profile, and let any new flag break a script. */
static const char *abbreviation(const struct flag *flag, char **argv)
{
	const char *argument = argv[optind - 1 - (optarg == argv[optind - 1])];

	return strcspn(argument + 2, "=") < strlen(flag->name) ? argument : NULL;
}

/* The index of the flag that getopt_long() has found. */
static int flag_found(const struct command *command, int option)
{
	for (int i = 0; i < flag_count(command); i++)
		if (command->flags[i].letter == option)
			return i;
	return option - FIRST_FLAG;
}

int call_lacks_operands(const struct call *call)
{
	report(0, "%s needs %s", call->command->name, call->command->operands);
	return point_to_help(call->command);
}

static int check_operands(const struct call *call)
{
	const struct command *command = call->command;

	if (call->operand_count < command->operands_min)
		return call_lacks_operands(call);
	if (call->operand_count <= command->operands_max)
		return STATUS_OK;
	report(0, "'%s' is one argument too many for %s", call->operands[command->operands_max],
	       command->name);
	return point_to_help(command);
}

static int take_value(struct call *call, int index, const char *value)
{
	const struct flag *flag = &call->command->flags[index];
	const char **values = call->values[index];
	int count = 0;

	while (value && values[count])
		count++;
	if (count && !flag->repeats)
		return report(STATUS_USAGE, "--%s is given twice", flag->name);
	if (count == REPEATS_MAX)
		return report(STATUS_USAGE, "--%s is given more than %d times", flag->name,
			      REPEATS_MAX);
	values[count] = value ? value : "";
	return STATUS_OK;
}

/* SQL that begins with a comment looks like an option. No option has a space in that place. */
static void skip_comments(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		while (!strncmp(argv[i], "-- ", 3) && strchr(argv[i], '\n'))
			argv[i] = strchr(argv[i], '\n') + 1;
}

int command_run(const struct command *command, int argc, char **argv)
{
	struct option options[FLAGS_MAX + 2] = { { "help", no_argument, NULL, 'h' } };
	char letters[2 * FLAGS_MAX + 4], *letter = stpcpy(letters, command->wraps ? "+:h" : ":h");
	struct call call = { .command = command };
	int option, status;

	for (int i = 0; i < flag_count(command); i++) {
		const struct flag *flag = &command->flags[i];

		options[i + 1] = (struct option){ flag->name, !!flag->value, NULL, FIRST_FLAG + i };
		if (flag->letter)
			letter += sprintf(letter, "%c%s", flag->letter, flag->value ? ":" : "");
	}
	if (command->takes_sql)
		skip_comments(argc, argv);
	while ((option = getopt_long(argc, argv, letters, options, NULL)) != -1) {
		int index = flag_found(command, option);
		const char *cut;

		if (option == 'h') {
			command_help(command);
			return STATUS_OK;
		}
		if (option == '?')
			return refuse_flag(command, argv[optind - 1]);
		if (option == ':') {
			report(0, "%s needs a value", argv[optind - 1]);
			return point_to_help(command);
		}
		if (option >= FIRST_FLAG && (cut = abbreviation(&command->flags[index], argv)))
			return refuse_name(command, cut);
		status = take_value(&call, index, optarg);
		if (status)
			return status;
	}
	call.operands = argv + optind;
	call.operand_count = argc - optind;
	status = check_operands(&call);
	return status ? status : command->run(&call);
}

const char *const *call_flags(const struct call *call, const char *name)
{
	static const char *const none[] = { NULL };
	int index = flag_named(call->command, name);

	return index < 0 ? none : call->values[index];
}

const char *call_flag(const struct call *call, const char *name)
{
	return *call_flags(call, name);
}

int call_range(const struct call *call, struct range *range)
{
	if (!range_parse(call_flag(call, "since"), call_flag(call, "until"),
			 fr_clock_read(CLOCK_REALTIME), range))
		return STATUS_OK;
	report(0, "%s", frec_error());
	return hint(STATUS_USAGE, "times look like 5m, '5m ago', 14:03, now or 2026-03-01T14:03Z");
}
