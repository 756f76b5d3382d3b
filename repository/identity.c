/* repository/identity.c - see identity.h. */
#include "repository/identity.h"

#include "repository/io.h"
#include "storage/clock.h"
#include "storage/hash.h"
#include "storage/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#define MAGIC "FRECIDEN"
#define TEMPORARY "identity.tmp"
#define TERMINATE(field) ((field)[sizeof(field) - 1] = '\0')

const char *const fr_state_names[FR_STATES] = { "live", "stopping", "stopped", "crashed",
						"unclean" };

static bool is_leap(uint64_t year)
{
	return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* By hand, since gmtime takes a lock that the child of a fork may find held. */
static void add_utc(struct fr_text *text, uint64_t ns)
{
	uint64_t seconds = ns / FR_SECOND, day = seconds / 86400, year = 1970, month = 0;
	uint8_t lengths[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };

	for (; day >= 365u + is_leap(year); year++)
		day -= 365u + is_leap(year);
	lengths[1] = is_leap(year) ? 29 : 28;
	for (; day >= lengths[month]; month++)
		day -= lengths[month];
	fr_text_add_number(text, year * 10000 + (month + 1) * 100 + day + 1, 10, 8);
	fr_text_add(text, "T");
	fr_text_add_number(
		text, seconds / 3600 % 24 * 10000 + seconds / 60 % 60 * 100 + seconds % 60, 10, 6);
	fr_text_add(text, ".");
	fr_text_add_number(text, ns / FR_MILLISECOND % 1000, 10, 3);
	fr_text_add(text, "Z");
}

void fr_identity_stamp(struct fr_identity *identity, int64_t age)
{
	struct fr_text text = fr_text_in(identity->id, sizeof(identity->id));
	int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	uint64_t random = 0;
	struct utsname system;
	struct stat namespace;

	memcpy(identity->magic, MAGIC, sizeof(identity->magic));
	identity->version = FR_IDENTITY_VERSION;
	identity->pid = getpid();
	identity->start_ns = fr_clock_read(CLOCK_REALTIME) - age;
	identity->start_boot_ns = fr_clock_read(CLOCK_BOOTTIME) - age;
	identity->mount_namespace = stat("/proc/self/ns/mnt", &namespace) ? 0 : namespace.st_ino;
	if (fd >= 0) {
		fr_read_at(fd, identity->boot_id, 36, 0);
		close(fd);
	}
	/* Early in boot there may be no randomness yet, and the start must not wait for it. */
	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
		random = fr_hash_mix((uint64_t)identity->start_ns, (uint64_t)identity->pid << 40);
	add_utc(&text, (uint64_t)identity->start_ns);
	fr_text_add(&text, "-");
	fr_text_add_number(&text, random >> 24, 16, 10);

	text = fr_text_in(identity->host, sizeof(identity->host));
	fr_text_add(&text, uname(&system) ? "" : system.nodename);
}

bool fr_is_id(const char *name)
{
	return strspn(name, "0123456789abcdefTZ.-") == FR_ID_LENGTH && !name[FR_ID_LENGTH] &&
	       name[8] == 'T';
}

/* Under its name only once it is whole, and locked if it is to be. */
static int publish(int dir, const struct fr_identity *identity, enum fr_state state, mode_t mode,
		   void **proof)
{
	int fd = fr_may_write(sizeof(*identity)) ? fr_create_at(dir, TEMPORARY, mode) : -EFBIG, err;
	void *mapping = NULL;

	if (fd < 0)
		return fd;
	err = fr_write_at(fd, identity, sizeof(*identity), 0);
	if (!err && proof) {
		mapping = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
		if (mapping == MAP_FAILED)
			mapping = NULL;
		if (!mapping || madvise(mapping, 1, MADV_DONTFORK) || flock(fd, LOCK_EX | LOCK_NB))
			err = -errno;
	}
	close(fd);
	if (!err && renameat(dir, TEMPORARY, dir, fr_state_names[state]))
		err = -errno;
	if (err) {
		unlinkat(dir, TEMPORARY, 0);
		fr_identity_release(mapping);
	} else if (proof) {
		*proof = mapping;
	}
	return err;
}

int fr_identity_claim(int dir, const struct fr_identity *identity, mode_t mode, void **proof)
{
	return publish(dir, identity, FR_LIVE, mode, proof);
}

void fr_identity_release(void *proof)
{
	if (proof)
		munmap(proof, 1);
}

int fr_identity_write(int dir, const struct fr_identity *identity, enum fr_state state)
{
	return publish(dir, identity, state, 0600, NULL);
}

static int load(int fd, struct fr_identity *identity)
{
	ssize_t size = fr_read_at(fd, identity, sizeof(*identity), 0);

	if (size < 16 || memcmp(identity->magic, MAGIC, sizeof(identity->magic)) != 0)
		return size < 0 ? (int)size : -EBADMSG;
	if (identity->version != FR_IDENTITY_VERSION)
		return -EPROTONOSUPPORT;
	TERMINATE(identity->id);
	TERMINATE(identity->parent);
	TERMINATE(identity->service);
	TERMINATE(identity->host);
	TERMINATE(identity->build_id);
	TERMINATE(identity->boot_id);
	TERMINATE(identity->repository);
	TERMINATE(identity->arenas);
	if (size != sizeof(*identity) || identity->pid < 0 || !fr_is_id(identity->id))
		return -EBADMSG;
	return 0;
}

int fr_identity_read(int dir, struct fr_identity *identity, bool *alive)
{
	*alive = false;
	/* In the order in which it may be renamed meanwhile. */
	for (int state = 0; state < FR_STATES; state++) {
		int fd = fr_open_file_at(dir, fr_state_names[state], O_RDONLY), err;

		if (fd == -ENOENT)
			continue;
		if (fd < 0)
			return fd;
		err = load(fd, identity);
		/* If the lock cannot be tested, leaving the recording alone is the safe error. */
		*alive = state < FR_STOPPED && flock(fd, LOCK_SH | LOCK_NB) != 0;
		close(fd);
		return err ? err : state;
	}
	return -ENOENT;
}

int fr_identity_end(int dir, enum fr_state state)
{
	for (int from = 0; from < FR_STATES; from++)
		if (renameat(dir, fr_state_names[from], dir, fr_state_names[state]) == 0)
			return 0;
		else if (errno != ENOENT)
			break;
	return -errno;
}

int64_t fr_identity_steady_now(const struct fr_identity *identity)
{
	return (int64_t)((uint64_t)identity->start_ns + (uint64_t)fr_clock_read(CLOCK_BOOTTIME) -
			 (uint64_t)identity->start_boot_ns);
}
