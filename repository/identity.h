/* repository/identity.h - the small file that says whose a recording is, and whether it lives.
 *
 * The file's name is the recording's state, so that changing it needs no space. The recording's
 * process holds a flock on the file named "live". The lock goes with a mapping, not a descriptor,
 * so the host cannot close it, children do not inherit it, and it ends exactly when the process
 * does, in whatever pid namespace.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_IDENTITY_H
#define FR_IDENTITY_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define FR_IDENTITY_VERSION 1
/* As in 20261225T130431.123Z-5f3a9c1b2e: the start in UTC, and a random part. */
#define FR_ID_LENGTH 31
#define FR_SERVICE_MAX 127

enum fr_state {
	FR_LIVE,
	FR_STOPPING, /* every event is in a chunk, but not every chunk is stored */
	FR_STOPPED,
	FR_CRASHED,
	FR_UNCLEAN,
	FR_STATES
};

extern const char *const fr_state_names[FR_STATES];

struct fr_identity {
	char magic[8];
	uint32_t version;
	int32_t pid;
	int64_t start_ns;
	int64_t start_boot_ns; /* the same moment on CLOCK_BOOTTIME */
	uint64_t mount_namespace;
	uint64_t memory_only; /* it has no home unless it is salvaged */
	char id[FR_ID_LENGTH + 1];
	char parent[FR_ID_LENGTH + 1]; /* "" unless the process was forked while recording */
	char service[FR_SERVICE_MAX + 1];
	char host[72];
	char build_id[72];
	char boot_id[40];
	char repository[PATH_MAX];
	char arenas[PATH_MAX]; /* the `arena` setting */
};

/* Fills in the id and all that describes this process and its start, `age` ago. */
void fr_identity_stamp(struct fr_identity *identity, int64_t age);

bool fr_is_id(const char *name);

/* Writes the "live" file and locks it until fr_identity_release(*proof). */
int fr_identity_claim(int dir, const struct fr_identity *identity, mode_t mode, void **proof);
void fr_identity_release(void *proof);

/* Writes the file for a recording that has ended. */
int fr_identity_write(int dir, const struct fr_identity *identity, enum fr_state state);

/* Returns the state that the file's name gives; -ENOENT, -EBADMSG or -EPROTONOSUPPORT; or
 * another negative errno. A state before FR_STOPPED with `alive` false calls for recovery. */
int fr_identity_read(int dir, struct fr_identity *identity, bool *alive);

int fr_identity_end(int dir, enum fr_state state);

/* Now, by a wall clock that was never stepped since the recording began. Only in the same boot. */
int64_t fr_identity_steady_now(const struct fr_identity *identity);

#endif
