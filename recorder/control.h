/* recorder/control.h - serves protocol.h to the owner and to root, and makes sure that the
 * recording can still be found.
 *
 * No client is ever waited for: one that says nothing is dropped, and a reply is sent once.
 *
 * Threads: the recorder thread.
 * Signals: not safe.
 */
#ifndef FR_CONTROL_H
#define FR_CONTROL_H

#include "recorder/recorder.h"

#include <poll.h>

#define FR_CLIENTS_MAX 32

/* What a request needs of the recorder thread. `seal` is whether the open chunk is to end. */
struct fr_control_calls {
	void (*settle)(void *context);
	int (*flush)(void *context, bool seal);
	void *context;
};

struct fr_control {
	struct fr_recorder *recorder;
	struct fr_control_calls calls;
	uid_t first_owner;		       /* before any drop of privileges */
	bool can_be_woken;		       /* by a client, through the arena's file */
	struct pollfd fds[1 + FR_CLIENTS_MAX]; /* the listener, and the clients */
	int64_t deadlines[1 + FR_CLIENTS_MAX]; /* of the clients */
	nfds_t count;
};

void fr_control_open(struct fr_control *control, struct fr_recorder *recorder,
		     struct fr_control_calls calls);
void fr_control_close(struct fr_control *control);

/* Answers what has been asked. Returns when to call again, if the thread is not woken before. */
int64_t fr_control_serve(struct fr_control *control);

/* Puts back what a cleaner has removed. Returns whether there was any such file. */
bool fr_control_put_back_files(struct fr_control *control);

#endif
