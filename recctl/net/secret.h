/* recctl/net/secret.h - credentials: read from the environment or a file, and kept out of messages.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SECRET_H
#define RECCTL_SECRET_H

#include <stdbool.h>

#define SECRET_MAX 8191

struct secret {
	char text[SECRET_MAX + 1]; /* "" if it is not set */
};

/* The value of the variable NAME, or what is now in the file that NAME_FILE names, without the
 * blanks around it. Returns 0, or -EINVAL and says why in frec_error(). */
int secret_read(const char *name, struct secret *secret);

/* Overwrites it wherever it is in a text that a server sent. */
void secret_hide(char *text, const char *secret);

#endif
