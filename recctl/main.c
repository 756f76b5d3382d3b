/* recctl/main.c - sets up the process and hands over to the command that was named.
 *
 * Threads: one.
 * Signals: a closed pipe and a file size limit become failed writes.
 */
#include "recctl/commands/command.h"
#include "recctl/output/put.h"

#include <locale.h>
#include <signal.h>
#include <time.h>

static const struct command *const commands[] = {
	&run_command,	&ps_command,	  &status_command, &set_command,
	&dump_command,	&summary_command, &print_command,  &query_command,
	&view_command,	&diff_command,	  &export_command, &scrub_command,
	&index_command, &recover_command, &doctor_command, &agent_command,
};

static void help(void)
{
	puts("Usage: recctl COMMAND [ARGUMENT]...\n\n"
	     "Controls and reads flight recordings. A SOURCE is a pid, a service's name, a\n"
	     "repository directory, a .jfr, .jfr.lz4 or .jfr.gz file, or s3://BUCKET/PATH. A\n"
	     "live one includes all that was emitted so far.\n\n"
	     "Commands:");
	for (size_t i = 0; i < FR_COUNT(commands); i++)
		printf("  %-9s %s\n", commands[i]->name, commands[i]->purpose);
	puts("\nExamples:\n"
	     "  recctl dump 4711 -o now.jfr\n"
	     "  recctl print app --since 5m\n"
	     "  recctl query app 'SELECT type, sum(count) FROM chunk_events GROUP BY 1'");
	puts("\n'recctl help COMMAND' gives a command's options and examples, and\n"
	     "'recctl --version' the version.\n\n"
	     "Exit status: 0 success, 1 failure, 2 wrong usage, 3 a result from partly damaged "
	     "input.");
}

static int point_to_help(void)
{
	return hint(STATUS_USAGE, "'recctl --help' lists the commands");
}

/* Says so if there is none. */
static const struct command *find_command(const char *name)
{
	const char *best = is_better_guess(name, "help", NULL) ? "help" : NULL;

	if (is_better_guess(name, "--version", best))
		best = "--version";
	for (size_t i = 0; i < FR_COUNT(commands); i++) {
		if (!strcmp(commands[i]->name, name))
			return commands[i];
		if (is_better_guess(name, commands[i]->name, best))
			best = commands[i]->name;
	}
	report(0, "there is no %s '%s'", *name == '-' ? "option" : "command", name);
	if (is_view(name))
		hint(0, "did you mean 'view %s'?", name);
	else if (best)
		hint(0, "did you mean '%s'?", best);
	else
		point_to_help();
	return NULL;
}

static bool asks_for_help(const char *word)
{
	return !strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h");
}

static int dispatch(int argc, char **argv)
{
	const struct command *command;
	bool wants_help;

	if (argc < 2) {
		report(0, "a command is needed");
		return point_to_help();
	}
	if (!strcmp(argv[1], "--version")) {
		puts("recctl " PACKAGE_VERSION);
		return STATUS_OK;
	}
	wants_help = asks_for_help(argv[1]);
	if (wants_help && (argc == 2 || asks_for_help(argv[2]))) {
		help();
		return STATUS_OK;
	}
	command = find_command(argv[wants_help ? 2 : 1]);
	if (!command)
		return STATUS_USAGE;
	if (!wants_help)
		return command_run(command, argc - 1, argv + 1);
	command_help(command);
	return STATUS_OK;
}

/* Unlike SIG_IGN, a handler is not passed on to the programs that we start. */
static void carry_on(int signal)
{
	(void)signal;
}

int main(int argc, char **argv)
{
	int status;

	/* Recordings are UTF-8, and the output is the same whatever the user's locale. A minimal
	 * image lacks this one; then only widths and patterns know less of what is not ASCII. */
	setlocale(LC_CTYPE, "C.UTF-8");
	tzset();
	signal(SIGPIPE, carry_on);
	signal(SIGXFSZ, carry_on);
	status = dispatch(argc, argv);
	if (status != STATUS_FAILED)
		output_finish();
	return status;
}
