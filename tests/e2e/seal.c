/* tests/e2e/seal.c - asks each live process of a SOURCE to end its chunk, which no command does. */
#include "recctl/report.h"
#include "recctl/source/scope.h"

#define PATIENCE (10 * FR_SECOND)

int main(int argc, char **argv)
{
	struct scope scope;
	int status = argc == 2 ? scope_open_repository(argv[1], &scope, NULL, NULL) : STATUS_USAGE;

	if (status)
		return status;
	for (size_t i = 0; i < scope.count; i++) {
		const struct fr_found *recording = &scope.recordings[i];
		const char *text = NULL;
		int err = recording->alive && recording->known
				  ? scope_ask(&scope, recording, FR_VERB_SEAL, "", PATIENCE, &text)
				  : 0;

		if (err)
			status = report(STATUS_FAILED, "%s", text ? text : strerror(-err));
	}
	scope_close(&scope);
	return status;
}
