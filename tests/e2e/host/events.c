/* tests/e2e/host/events.c - see host.h. Single events with values that a test knows. */
#include "host.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <time.h>

FREC_EVENT(kinds, "test.Kinds", FREC_INSTANT, FREC_BOOL(yes), FREC_I32(i32), FREC_I64(i64),
	   FREC_U32(u32), FREC_U64(u64), FREC_F64(f64), FREC_SIZE(size), FREC_NANOS(nanos),
	   FREC_ADDR(address), FREC_STR(str), FREC_STRN(strn), FREC_LABEL(label));
FREC_EVENT(numbers, "test.Numbers", FREC_INSTANT, FREC_U64(u64), FREC_U32(u32), FREC_I64(i64),
	   FREC_I32(i32));
FREC_EVENT(empty, "test.Empty", FREC_INSTANT);
FREC_EVENT(text, "test.Text", FREC_INSTANT, FREC_STR(str), FREC_LABEL(label));
FREC_EVENT(span, "test.Span", FREC_TIMED, FREC_I64(least));
FREC_EVENT(stamp, "test.Stamp", FREC_INSTANT, FREC_I64(before));
FREC_EVENT(nested, "test.Nested", FREC_STACK, FREC_U32(level), FREC_LABEL(label));

static int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long all_kinds(char **words)
{
	(void)words;
	FREC_EMIT(kinds, true, INT32_MIN, INT64_MIN + 1, UINT32_MAX, UINT64_MAX, -1.5e300, 4096, -5,
		  (void *)0xdeadbeef, "caf\u00e9 \U0001F680", "a\0bc", 3, "one");
	FREC_EMIT(kinds, false, INT32_MAX, INT64_MAX, 0, 0, INFINITY, 0, 0, NULL, "", "", 0, "");
	FREC_EMIT(kinds, false, -1, -1, 1, 1, 0.1, 1, 1, NULL, NULL, NULL, 9, NULL);
	FREC_EMIT(empty);
	return 0;
}

/* text TEXT REPEATS [THREAD-NAME] */
static long repeated_text(char **words)
{
	size_t length = strlen(words[0]), count = (size_t)number(words[1]);
	char *all = calloc(count + 1, length + 1);

	if (!all)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		memcpy(all + i * length, words[0], length);
	if (words[2])
		prctl(PR_SET_NAME, words[2]);
	FREC_EMIT(text, all, all);
	free(all);
	return 0;
}

#define SWEEP_LENGTH_MAX 70

/* sweep NAME FLAGS FIELDS: for each length, twice, a text of that length in the one field that is a
 * string, and the length plus the field's place in each number. */
static long sweep_texts(char **words)
{
	frec_event *event;
	int err = frec_define(words[0], (unsigned)number(words[1]), words[2], &event);

	for (size_t round = 0; round < 2 * (size_t)(SWEEP_LENGTH_MAX + 1) && !err; round++) {
		size_t length = round / 2, place = 0, count = 0;
		/* No larger than it must be, for the sanitizer's sake. */
		char *text = malloc(length + 1);
		frec_value values[17];

		if (!text)
			return -ENOMEM;
		for (size_t i = 0; i <= length; i++)
			text[i] = (char)(i < length ? '0' + (i + length) % 75 : 0);
		for (const char *field = words[2]; field; field = strchr(field + 1, ','), place++) {
			const char *kind = field + (*field == ',');

			if (*kind != 'u')
				values[count++].s = text;
			if (*kind == 'u' || !strncmp(kind, "strn", 4))
				values[count++].u = length + (*kind == 'u' ? place : 0);
		}
		if (number(words[1]))
			frec_end(event, frec_begin(event), values);
		else
			frec_emit(event, values);
		free(text);
	}
	return err;
}

/* Each power of two and the number below it, in a short event and in one of over 127 bytes. */
static long sweep_numbers(char **words)
{
	frec_event *wide;
	int err = frec_define("test.Wide", 0, words[0], &wide);

	for (unsigned i = 0; i < 128 && !err; i++) {
		uint64_t value = (UINT64_C(1) << i / 2) - i % 2;
		frec_value values[16];

		FREC_EMIT(numbers, value, (uint32_t)value, (int64_t)-value, (int32_t)-value);
		for (size_t k = 0; k < 16; k++)
			values[k].u = value;
		frec_emit(wide, values);
	}
	return err;
}

static void *end_span(void *began)
{
	prctl(PR_SET_NAME, "ender");
	FREC_END(span, *(frec_ticks *)began, 0);
	return NULL;
}

/* span MICROSECONDS [elsewhere]: says what its duration cannot exceed. */
static long timed(char **words)
{
	int64_t outer = clock_ns(CLOCK_MONOTONIC);
	frec_ticks began = FREC_BEGIN(span);
	int64_t inner = clock_ns(CLOCK_MONOTONIC);

	if (number(words[0]))
		nap_us(number(words[0]));
	if (words[1])
		pthread_join(spawn(end_span, &began), NULL);
	else
		FREC_END(span, began, clock_ns(CLOCK_MONOTONIC) - inner);
	say("%jd", (intmax_t)(clock_ns(CLOCK_MONOTONIC) - outer));
	return 0;
}

/* Says the wall time just after the event, which holds the one just before. */
static long stamped(char **words)
{
	(void)words;
	FREC_EMIT(stamp, clock_ns(CLOCK_REALTIME));
	say("%jd", (intmax_t)clock_ns(CLOCK_REALTIME));
	return 0;
}

/* Says how often an event's arguments were evaluated. */
static long evaluations(char **words)
{
	int count = 0;

	(void)words;
	FREC_EMIT(stamp, ++count);
	FREC_END(span, FREC_BEGIN(span), ++count);
	say("%d", count);
	return 0;
}

static _Thread_local int level, levels_wanted;
static atomic_long handled;

static void emit_nested(int signal)
{
	(void)signal;
	level++;
	errno = EDOM;
	FREC_EMIT(nested, (uint32_t)level, level % 2 ? "odd" : "even");
	if (errno != EDOM)
		abort();
	level--;
	atomic_fetch_add(&handled, 1);
}

static void interrupt(void)
{
	static int deepest;

	/* Once for each level, though an emit may pass the hook twice. */
	if (level > deepest && level < levels_wanted) {
		deepest = level;
		raise(SIGUSR1);
	}
}

static void handle(int signal, void (*handler)(int))
{
	sigaction(signal,
		  &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_NODEFER | SA_RESTART },
		  NULL);
}

static void *start_nesting(void *levels)
{
	levels_wanted = (int)number(levels);
	raise(SIGUSR1);
	return NULL;
}

/* nest HOOK LEVELS: on a new thread, whose first event is a handler's; each emit is interrupted at
 * that hook by a handler that emits. */
static long nest(char **words)
{
	handle(SIGUSR1, emit_nested);
	hook_call(words[0], interrupt);
	return pthread_join(spawn(start_nesting, words[1]), NULL);
}

static void on_timer(int signal)
{
	int saved = errno;

	emit_nested(signal);
	errno = saved;
}

/* timer MICROSECONDS: a handler emits that often, on any thread; 0 ends it and gives the count. */
static long timer(char **words)
{
	struct timeval period = { 0, number(words[0]) };

	handle(SIGALRM, on_timer);
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
	say("%ld", atomic_load(&handled));
	return 0;
}

static void trigger_in_handler(int signal)
{
	(void)signal;
	frec_trigger("from a handler");
}

static long signalled_trigger(char **words)
{
	(void)words;
	handle(SIGUSR1, trigger_in_handler);
	return raise(SIGUSR1);
}

const struct command event_commands[] = {
	{ "kinds", all_kinds },
	{ "text", repeated_text },
	{ "sweep", sweep_texts },
	{ "powers", sweep_numbers },
	{ "span", timed },
	{ "stamp", stamped },
	{ "evaluations", evaluations },
	{ "nest", nest },
	{ "timer", timer },
	{ "signalled-trigger", signalled_trigger },
	{ 0 },
};
