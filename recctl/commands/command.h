/* recctl/commands/command.h - how a command declares itself, and how it is called.
 *
 * One declaration drives both the parsing and the help. To add a command, define it in a file of
 * its own, declare it here and list it in main.c.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_COMMAND_H
#define RECCTL_COMMAND_H

#include "recctl/range.h"
#include "recctl/report.h"

#define FLAGS_MAX 20
#define REPEATS_MAX 64

struct flag {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* what the help calls it; NULL for a switch */
	const char *help;
	bool repeats; /* may be given several times */
};

#define FLAG_SINCE                                                                     \
	{                                                                              \
		.name = "since", .value = "T", .help = "leave out what ended before T" \
	}
#define FLAG_UNTIL                                                                          \
	{                                                                                   \
		.name = "until", .value = "T", .help = "leave out what began at T or later" \
	}

struct call {
	const struct command *command;
	char **operands;
	int operand_count;
	const char *values[FLAGS_MAX][REPEATS_MAX + 1]; /* each list ends with NULL */
};

struct command {
	const char *name;
	const char *operands; /* as in the usage line */
	int operands_min;
	int operands_max;
	bool wraps;	     /* its operands are another command, whose options are left alone */
	bool takes_sql;	     /* so an operand may begin with "-- " */
	const char *purpose; /* one line, without its end */
	const char *details; /* whole lines */
	void (*more_help)(void); /* after the details; may be NULL */
	const char *examples;	 /* whole lines, indented */
	struct flag flags[FLAGS_MAX];
	int (*run)(const struct call *call); /* returns the exit status */
};

extern const struct command agent_command, diff_command, doctor_command, dump_command,
	export_command, index_command, print_command, ps_command, query_command, recover_command,
	run_command, scrub_command, set_command, status_command, summary_command, view_command;

/* Whether `recctl view` has one of that name, an event type's aside. */
bool is_view(const char *name);

/* Takes the arguments from the command's name on, and returns the exit status. */
int command_run(const struct command *command, int argc, char **argv);
void command_help(const struct command *command);

/* The flag's value, "" for a switch, or NULL if it was not given. */
const char *call_flag(const struct call *call, const char *name);

/* Every value of a flag that repeats, and then NULL. */
const char *const *call_flags(const struct call *call, const char *name);

/* Says so, and returns an exit status. */
int call_lacks_operands(const struct call *call);

/* Reads --since and --until. Returns an exit status. */
int call_range(const struct call *call, struct range *range);

/* Whether a wrong word is nearer to `candidate` than to `best`, which may be NULL, and near
 * enough to be a slip. */
bool is_better_guess(const char *word, const char *candidate, const char *best);

#endif
