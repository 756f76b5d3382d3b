/* tests/e2e/host/main.c - see host.h. The interpreter, and the commands that are the API's. */
#include "host.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#define WORDS_MAX 8

static char answer[8192];

void say(const char *format, ...)
{
	size_t used = strlen(answer);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(answer + used, sizeof(answer) - used, format, arguments);
	va_end(arguments);
}

long number(const char *word)
{
	return word ? strtol(word, NULL, 10) : 0;
}

bool is(const char *word, const char *expected)
{
	return word && !strcmp(word, expected);
}

void nap_us(long microseconds)
{
	nanosleep(&(struct timespec){ microseconds / 1000000, microseconds % 1000000 * 1000 },
		  NULL);
}

static long explained(int err)
{
	if (err)
		say("%s", frec_error());
	return err;
}

static long start(char **words)
{
	return explained(frec_start(words[0]));
}

static long configure(char **words)
{
	return explained(frec_configure(words[0]));
}

static long dump(char **words)
{
	return explained(frec_dump(words[0]));
}

static long stop(char **words)
{
	(void)words;
	return explained(frec_stop());
}

static long trigger(char **words)
{
	frec_trigger(words[0]);
	return 0;
}

/* define NAME FLAGS FIELDS [TEXT]: also emits it, with every value 7 or, if given, the text. */
static long define(char **words)
{
	frec_value values[32];
	frec_event *event;
	int err = frec_define(words[0], (unsigned)number(words[1]), words[2], &event);

	for (int i = 0; i < 32; i++)
		values[i] = words[3] ? (frec_value){ .s = words[3] } : (frec_value){ .u = 7 };
	frec_emit(event, values);
	return explained(err);
}

/* plugin PATH: loads it, lets it emit, and unloads it. */
static long plugin(char **words)
{
	void *handle = dlopen(words[0], RTLD_NOW);
	void (*work)(void) = handle ? (void (*)(void))dlsym(handle, "plugin_work") : NULL;

	if (!work) {
		say("%s", dlerror());
		return -ENOENT;
	}
	work();
	return dlclose(handle);
}

static long leave(char **words)
{
	exit((int)number(words[0]));
}

static const struct command api_commands[] = {
	{ "start", start },   { "configure", configure }, { "dump", dump },
	{ "stop", stop },     { "trigger", trigger },	  { "define", define },
	{ "plugin", plugin }, { "exit", leave },	  { 0 },
};

static long perform(char **words)
{
	static const struct command *const tables[] = {
		api_commands,  event_commands, fault_commands,	 fatal_commands,
		hook_commands, load_commands,  process_commands, profile_commands,
	};

	for (size_t i = 0; i < sizeof(tables) / sizeof(void *); i++)
		for (const struct command *command = tables[i]; command->name; command++)
			if (is(words[0], command->name))
				return command->run(words + 1);
	say("no such command");
	return -ENOSYS;
}

/* Unbuffered, so that the child of a fork can take over the conversation. */
static bool read_line(char *line, size_t size)
{
	for (size_t used = 0; used < size; used++) {
		if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, line + used, 1)) != 1)
			break;
		if (line[used] == '\n') {
			line[used] = '\0';
			return true;
		}
	}
	return false;
}

int main(void)
{
	static char line[65536];

	while (read_line(line, sizeof(line))) {
		char *words[WORDS_MAX + 1] = { 0 }, *rest = line;
		long result;

		for (int i = 0; i < WORDS_MAX && rest; i++)
			words[i] = strsep(&rest, "\t");
		answer[0] = '\0';
		result = perform(words);
		dprintf(STDOUT_FILENO, "%ld\t%s\n", result, answer);
	}
	return 0;
}
