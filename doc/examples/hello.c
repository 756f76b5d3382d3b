/* hello.c - the smallest program that records an event. */
#include <flightrec.h>
#include <stdio.h>

FREC_EVENT(greeting, "app.Greeting", FREC_TIMED, FREC_STR(name), FREC_I32(length));

int main(void)
{
	if (frec_start("dir=rec"))
		fprintf(stderr, "not recording: %s\n", frec_error());

	frec_ticks began = FREC_BEGIN(greeting);
	int length = printf("Hello, world\n");
	FREC_END(greeting, began, "world", length);
}
