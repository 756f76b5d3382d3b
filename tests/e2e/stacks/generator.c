/* tests/e2e/stacks/generator.c - emits from generated code: generator SETTINGS STEP...
 *
 * A step is "emit", "flush", "kill", "crash", or else a name to add to the perf map.
 */
#include "tests/unit/unwind/frames.h"

#include <flightrec.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

FREC_EVENT(called, "test.Called", FREC_INSTANT | FREC_STACK);

static char *code;
static size_t size;

static void emit(void)
{
	FREC_EMIT(called);
	__asm__ volatile("");
}

static void name_the_code(const char *name)
{
	char path[64];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "a");
	if (!map || fprintf(map, "%p %zx %s\n", (void *)code, size, name) < 0 || fclose(map))
		exit(99);
}

int main(int count, char **words)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	size = (uintptr_t)call_without_table_end - (uintptr_t)call_without_table;
	code = page + 64; /* A sanitizer looks at the bytes before a function. */
	memcpy(code, (const void *)call_without_table, size);
	__builtin___clear_cache(code, code + size);
	if (mprotect(page, 4096, PROT_READ | PROT_EXEC) || count < 2 || frec_start(words[1]))
		return 99;
	for (char **step = words + 2; *step; step++) {
		if (!strcmp(*step, "emit") || !strcmp(*step, "crash"))
			((void (*)(void (*)(void)))code)(**step == 'e' ? emit : abort);
		else if (!strcmp(*step, "flush"))
			frec_dump("flushed.jfr");
		else if (!strcmp(*step, "kill"))
			raise(SIGKILL);
		else
			name_the_code(*step);
	}
	return 0;
}
