/* tests/e2e/host/plugin.c - a library that brings an event type of its own. */
#include <flightrec.h>

FREC_EVENT(work, "plugin.Work", FREC_STACK, FREC_LABEL(what));

void plugin_work(void);

void plugin_work(void)
{
	FREC_EMIT(work, "in the plugin's own memory");
}
