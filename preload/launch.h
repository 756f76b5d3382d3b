/* preload/launch.h - follows a service from the command that was run, through its launchers.
 *
 * The first process notes the launch in FLIGHTREC_PID, for all that come of it: its pid, the time,
 * its standard error, and how many seccomp filters it had.
 *
 * Threads: fr_launch_join() at load; then any.
 * Signals: safe, also in the child of a vfork().
 */
#ifndef FR_LAUNCH_H
#define FR_LAUNCH_H

#include "recorder/hosted.h"

/* The room that fr_launch_carry() needs: further variables, and the length of a LD_PRELOAD. */
#define FR_CARRIED 3
#define FR_PRELOAD_MAX 4096

enum fr_lineage fr_launch_join(void);

/* At load: says that this process is not recorded, if it is the first or the launch is watched. */
void fr_launch_failed(const char *cause);

enum fr_following {
	FR_NOT_FOLLOWED,
	FR_FOLLOWED,
	FR_IF_CARRIED, /* the environment has lost the preload library by oversight */
};

/* Whether `file` will be recorded after an exec. If it should be and cannot, and someone is still
 * watching the launch, says so. */
enum fr_following fr_launch_follow(const char *file, char *const given[]);

/* Copies `given`, with our variables. */
void fr_launch_carry(char *const given[], char *copy[], char preload[FR_PRELOAD_MAX]);

#endif
