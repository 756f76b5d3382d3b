/* tests/unit/jfr/make_sample.c - writes the recording of sample.h to standard output. */
#include "tests/unit/jfr/sample.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	struct builder builder = { 0 };
	struct sample sample;

	if (argc != 6) {
		fputs("usage: make_sample SERVICE PID START_SECONDS CHUNKS REQUESTS\n", stderr);
		return 2;
	}
	sample = (struct sample){ argv[1], strtoull(argv[2], NULL, 10), strtoll(argv[3], NULL, 10),
				  strtoull(argv[4], NULL, 10), strtoull(argv[5], NULL, 10) };
	for (uint64_t i = 0; i < sample.chunks; i++) {
		sample_chunk(&builder, &sample, i);
		fwrite(builder.out.data, 1, builder.out.size, stdout);
	}
	return fflush(stdout) || ferror(stdout);
}
