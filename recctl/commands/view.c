#include "recctl/commands/command.h"

static int run(const struct call *call)
{
	return report(STATUS_FAILED, "%s is not built yet", call->command->name);
}

const struct command view_command = {
	.name = "view", .operands = "", .purpose = "Not built yet", .examples = "", .run = run
};
