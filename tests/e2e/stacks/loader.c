/* tests/e2e/stacks/loader.c - as a library, loads plugins by their bare names and has each burn
 * some CPU time; with -DPROGRAM, calls that with its arguments. */
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

int load_each(char **names);

#ifdef PROGRAM
int main(int count, char **words)
{
	(void)count;
	return load_each(words + 1);
}
#else
static void burn(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

/* Prints where each one was loaded. */
int load_each(char **names)
{
	for (; *names; names++) {
		void *plugin = dlopen(*names, RTLD_NOW);
		void (*call)(void (*)(void)) = plugin ? dlsym(plugin, "plugin_call") : NULL;

		if (!call)
			return puts(dlerror()), 1;
		printf("%p\n", (void *)call);
		call(burn);
		dlclose(plugin);
	}
	return 0;
}
#endif
