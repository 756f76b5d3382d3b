/* tests/fuzz/identity.c - reads the input as a recording's identity file. One that is accepted must
 * be safe to make paths from, and must come through salvage into a sound chunk. */
#include "repository/dump.h"
#include "repository/index/summary.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"
#include "tests/unit/jfr/checks.h"

#include <errno.h>

#define TERMINATED(field) memchr(field, '\0', sizeof(field))

static struct scene scene;
static struct fr_bytes written;
static int file, tail;

static void salvage_as(const struct fr_identity *identity)
{
	struct fr_salvage salvage = { &scene.arena, identity, FR_DRAIN_SALVAGE_LATER, NULL, NULL };
	struct fr_summary summary;

	fuzz_fill(tail, "", 0);
	REQUIRE(fr_salvage_tail(&salvage, tail) == 1);
	fuzz_load(tail, &written);
	require_sound_chunk(written.data, written.size);
	REQUIRE(!fr_summary_read(written.data, written.size, &summary));
	REQUIRE(!strcmp(summary.id, identity->id) && summary.pid == identity->pid);
	REQUIRE(summary.began_ns == identity->start_ns);
	fr_summary_free(&summary);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct fr_identity identity;
	char id[FR_ID_LENGTH + 1];
	bool alive;
	int state;

	fuzz_fill(file, data, size);
	state = fr_identity_read(fuzz_dir(), &identity, &alive);
	REQUIRE(!alive && (state == FR_LIVE || state == -EBADMSG || state == -EPROTONOSUPPORT));
	if (state < 0)
		return;
	REQUIRE(TERMINATED(identity.id) && TERMINATED(identity.parent) &&
		TERMINATED(identity.service) && TERMINATED(identity.host) &&
		TERMINATED(identity.build_id) && TERMINATED(identity.boot_id) &&
		TERMINATED(identity.repository) && TERMINATED(identity.arenas));
	REQUIRE(!strchr(identity.id, '/'));
	REQUIRE(fr_dump_parse_name(fr_dump_name("crash", identity.id, 0).text, id) &&
		!strcmp(id, identity.id));
	fr_identity_steady_now(&identity);
	salvage_as(&identity);
}

void fuzz_start(void)
{
	scene_build(&scene);
	tail = fuzz_memory_file();
	REQUIRE(!fr_identity_write(fuzz_dir(), &scene.identity, FR_LIVE));
	file = fr_open_file_at(fuzz_dir(), fr_state_names[FR_LIVE], O_RDWR);
	fuzz_load(file, &written);
	fuzz_seed(written.data, written.size);
	/* Texts without an end, which mutation would take long to make. */
	memset(written.data + offsetof(struct fr_identity, parent), 'x',
	       written.size - offsetof(struct fr_identity, parent));
	fuzz_seed(written.data, written.size);
}
