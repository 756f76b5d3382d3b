/* recctl/commands/diff.c - recctl diff: finds the two sides to compare.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/flags.h"
#include "recctl/views/side.h"

#include <string.h>

static int find_sides(const struct call *call, struct range range, struct side sides[2])
{
	int status;

	if (call->operand_count == 1)
		return sides_of_builds(call->operands[0], range, sides);
	status = side_parse(call->operands[0], range, &sides[0]);
	if (!status)
		status = side_parse(call->operands[1], range, &sides[1]);
	if (!status && !strcmp(sides[0].source, "-") && !strcmp(sides[1].source, "-"))
		return report(STATUS_USAGE, "standard input can be only one of the two sides");
	return status;
}

static int run(const struct call *call)
{
	struct side sides[2] = { 0 };
	struct view view;
	int status = call_view(call, &view);

	/* An old build's binary is often gone. To find inlined calls on one side alone would make
	 * every function seem to have changed. */
	view.style.no_inlining = !call_flag(call, "debug-dir") && !(view.style.bits & STYLE_LINE);
	if (!status)
		status = find_sides(call, view.range, sides);
	if (!status)
		status = view_diff(&view, sides);
	side_free(&sides[0]);
	side_free(&sides[1]);
	return status;
}

const struct command diff_command = {
	.name = "diff",
	.operands = "A [B]",
	.operands_min = 1,
	.operands_max = 2,
	.purpose = "Show the functions and latencies that changed from A to B",
	.details = "Each side is one of these:\n"
		   "  SOURCE\n"
		   "  SOURCE@T..T     that time of it; either end may be left out\n"
		   "  SOURCE@BUILD    one build: the start of its id, latest or previous\n"
		   "With A alone, its previous build is compared with its latest.\n"
		   "\n"
		   "Functions are compared by their share of the profile, so the sides need not\n"
		   "be equally long or busy. What chance could explain is left out.\n",
	.more_help = style_help,
	.examples = "  recctl diff before.jfr after.jfr\n"
		    "  recctl diff app@1h..5m app@5m.. --profile locks\n"
		    "  recctl diff /var/lib/app/rec\n",
	.flags = { FLAG_SINCE, FLAG_UNTIL, FLAG_FORMAT, FLAG_TOP, FLAG_THREADS, FLAG_PROFILE,
		   FLAGS_STYLE },
	.run = run,
};
