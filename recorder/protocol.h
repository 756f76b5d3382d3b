/* recorder/protocol.h - what recctl and a recording process say to each other.
 *
 * A client connects to the Unix socket in the recording's directory, sends one packet and gets
 * one back. The process looks at its socket once a second, or when its bell is rung.
 * The reply is an errno in decimal, 0 for success, a newline, and text.
 *
 *	status		lines of a name, a tab and a value
 *	flush		writes all that was emitted so far into the open chunk; gives the number of
 *			the last sealed one
 *	seal		seals all that was emitted so far; gives the last chunk's number
 *	set SETTINGS	lines as for status, on what deserves a remark
 *	lend NANOSECONDS BORROWER SETTINGS
 *			the same, for that long; see struct fr_term
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef FR_PROTOCOL_H
#define FR_PROTOCOL_H

#include "recorder/changes.h"
#include "repository/folder.h"
#include "storage/clock.h"

#include <sys/un.h>

#define FR_REQUEST_MAX (FR_SETTINGS_MAX + 64)
#define FR_LOAN_LONGEST (365 * 86400 * FR_SECOND)
#define FR_REPLY_MAX (64 * FR_KIB)

enum fr_verb {
	FR_VERB_STATUS,
	FR_VERB_FLUSH,
	FR_VERB_SEAL,
	FR_VERB_SET,
	FR_VERB_LEND,
	FR_VERBS
};

/* `request` has room for a terminator after `size` bytes. Returns the verb, or a negative errno
 * and says why. */
int fr_request_parse(char *request, size_t size, const char **argument);

/* Takes the term off the argument of `lend`. Returns 0, or -EINVAL and says why. */
int fr_request_parse_term(const char **argument, int64_t now, struct fr_term *term);

/* Terminates the text in place, as above. Returns the reply's 0 or negative errno. */
int fr_reply_parse(char *reply, size_t size, const char **text);

/* The socket's address through the directory's descriptor, and so short for any path. */
struct sockaddr_un fr_control_address(int dir);

/* For clients. `reply` has FR_REPLY_MAX + 1 bytes. Returns the reply's code with `text` set, or a
 * negative errno with `text` NULL if the process did not answer within `patience`. */
int fr_control_ask(const struct fr_folder *folder, enum fr_verb verb, const char *argument,
		   int64_t patience, char *reply, const char **text);

#endif
