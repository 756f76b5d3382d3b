/* recctl/source/owner.h - lets root work on another user's repository as that user.
 *
 * Whatever that user planted there can then reach nothing that the user could not, and what is
 * written there is the user's. For anyone but root these functions do nothing.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_OWNER_H
#define RECCTL_OWNER_H

#include <sys/types.h>

struct owner {
	uid_t uid;
	gid_t gid;
};

/* Whose the recordings in it are; root's if any is, since only root could have made that one. */
struct owner owner_of_repository(int repository);
struct owner owner_of(int fd);

/* Ends the program if the change fails. They do not nest. */
void owner_become(struct owner owner);
void owner_leave(void);

#endif
