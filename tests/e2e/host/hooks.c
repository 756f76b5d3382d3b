/* tests/e2e/host/hooks.c - see host.h. Makes things happen at the library's named hooks. */
#include "host.h"

#include "storage/hook.h"

#include <signal.h>
#include <unistd.h>

#define HOOKS_MAX 16

enum action {
	PAUSE,
	KILL,
	FAULT,
	VALUE,
	CALL
};

static struct hook {
	char name[48];
	enum action action;
	long value;
	void (*call)(void);
	atomic_long skip;
	atomic_bool armed;
	atomic_bool reached;
} hooks[HOOKS_MAX];
static atomic_int hook_count;

static long act(struct hook *hook)
{
	if (hook->action == VALUE)
		return hook->value;
	if (hook->action == CALL)
		hook->call();
	/* The others are for the first thread that gets here. */
	if (hook->action == CALL || atomic_exchange(&hook->reached, true))
		return 0;
	if (hook->action == KILL)
		kill(getpid(), SIGKILL);
	if (hook->action == FAULT)
		__builtin_trap();
	while (atomic_load(&hook->armed))
		nap_us(500);
	return 0;
}

long fr_hook(const char *name)
{
	for (struct hook *hook = hooks; hook < hooks + atomic_load(&hook_count); hook++)
		if (atomic_load(&hook->armed) && !strcmp(hook->name, name) &&
		    atomic_fetch_sub(&hook->skip, 1) <= 0)
			return act(hook);
	return 0;
}

static void add(const char *name, enum action action, long value, void (*call)(void))
{
	struct hook *hook = &hooks[atomic_load(&hook_count)];

	if (hook == hooks + HOOKS_MAX)
		abort();
	snprintf(hook->name, sizeof(hook->name), "%s", name);
	hook->action = action;
	hook->value = value;
	hook->call = call;
	atomic_store(&hook->skip, action == VALUE ? 0 : value);
	atomic_store(&hook->armed, true);
	atomic_fetch_add(&hook_count, 1);
}

void hook_call(const char *name, void (*call)(void))
{
	add(name, CALL, 0, call);
}

/* hook NAME pause|kill|fault [SKIP], or hook NAME value N */
static long arm(char **words)
{
	static const char *const names[] = { "pause", "kill", "fault", "value" };

	for (int action = PAUSE; action <= VALUE; action++)
		if (is(words[1], names[action]))
			add(words[0], (enum action)action, number(words[2]), NULL);
	return 0;
}

static struct hook *armed(const char *name)
{
	for (struct hook *hook = hooks; hook < hooks + atomic_load(&hook_count); hook++)
		if (atomic_load(&hook->armed) && is(name, hook->name))
			return hook;
	abort();
}

static long await(char **words)
{
	while (!atomic_load(&armed(words[0])->reached))
		nap_us(500);
	return 0;
}

static long release(char **words)
{
	atomic_store(&armed(words[0])->armed, false);
	return 0;
}

const struct command hook_commands[] = {
	{ "hook", arm },
	{ "await", await },
	{ "release", release },
	{ 0 },
};
