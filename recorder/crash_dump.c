/* recorder/crash_dump.c - see crash_dump.h. */
#include "recorder/crash_dump.h"

#include "repository/salvage.h"
#include "storage/child_slots.h"
#include "storage/epoch.h"
#include "storage/hook.h"
#include "storage/say.h"
#include "storage/sparse.h"
#include "storage/text.h"

#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_SIZE (256 * FR_KIB)
/* Never touched, and given back at the crash: many a crash is for want of memory. */
#define SPARE_SIZE (2 * FR_MIB)
#define EMITS_END_WITHIN (100 * FR_MILLISECOND)
#define DESCRIPTORS_NEEDED 8
#define LOCK_PATIENCE FR_SECOND

static void *stack, *spare;

/* A context's function takes no pointers. */
static struct {
	struct fr_recorder *recorder;
	const struct fr_crash *crash;
	int64_t deadline;
	pid_t tid;
	bool dying;
	ucontext_t handler, writer;
} job;

void fr_crash_dump_reserve(void)
{
	if (!stack)
		stack = fr_pages_alloc(STACK_SIZE);
	if (!spare)
		fr_sparse_add(spare = fr_pages_alloc(SPARE_SIZE), SPARE_SIZE);
}

void fr_crash_dump_release(void)
{
	fr_sparse_remove(spare);
	fr_pages_free(spare, SPARE_SIZE);
	spare = NULL;
}

static void hold_emitter(void)
{
	while (gettid() != job.tid && fr_now() < job.deadline)
		fr_sleep(100 * FR_MILLISECOND);
}

static void stop_everyone(struct fr_recorder *recorder)
{
	struct fr_child_slots *slots = fr_child_slots_of(&recorder->site.arena);
	int64_t deadline = fr_now() + EMITS_END_WITHIN;

	fr_life_step(FR_ON_CRASH);
	atomic_store(&fr_epoch_detour, hold_emitter);
	fr_epoch_set(FR_EPOCH_DETOUR);
	atomic_store(&recorder->spool.frozen, true);
	/* It fails if the recorder thread is stuck or is the one that crashed; `frozen` covers
	 * that. */
	fr_lock(&recorder->rotation_lock, LOCK_PATIENCE);
	/* Again, since a thread that was just setting the recording up has cleared it. */
	fr_epoch_set(FR_EPOCH_DETOUR);
	if (slots)
		atomic_store(&slots->tid, 0);
	while (!fr_epoch_left(fr_epoch_generation()) && fr_now() < deadline)
		fr_sleep(200 * FR_MICROSECOND);
}

static void say(const struct fr_site *site, const char *name, int err)
{
	char line[PATH_MAX + 256];
	struct fr_text text = fr_text_in(line, sizeof(line));

	fr_text_add(&text, fr_signal_name(job.crash->signal));
	fr_text_add(&text, err ? "; no dump could be written (" : "; the dump is ");
	if (err) {
		fr_text_add(&text, fr_errno_text(err));
		fr_text_add(&text, "), so try: recctl recover ");
	}
	fr_text_add(&text, site->identity.repository);
	if (!err) {
		fr_text_add(&text, "/" FR_DUMPS_DIR "/");
		fr_text_add(&text, name);
	}
	fr_shared_say(line);
}

/* The arena is the only copy of the crash record, so it goes last. */
static void free_shared_memory(const struct fr_site *site, const struct fr_folder *folder)
{
	struct fr_bytes left = { 0 };

	fr_chunk_numbers(&(struct fr_folder){ { folder->dirs[FR_SHADOW], -1 } }, FR_OPEN, &left);
	for (int place = 0; place < FR_PLACES; place++)
		if (folder->dirs[place] >= 0)
			unlinkat(folder->dirs[place], FR_ARENA_FILE, 0);
	if (!left.size && !left.failed)
		fr_site_remove(site, FR_SHADOW);
}

static bool lacks_descriptors(void)
{
	int fds[DESCRIPTORS_NEEDED];

	for (int i = 0; i < DESCRIPTORS_NEEDED; i++)
		fds[i] = open("/", O_PATH | O_CLOEXEC);
	for (int i = 0; i < DESCRIPTORS_NEEDED; i++)
		fr_close(fds[i]);
	return fds[DESCRIPTORS_NEEDED - 1] < 0;
}

static void write_dump(void)
{
	const struct fr_site *site = &job.recorder->site;
	struct fr_salvage salvage = { &site->arena, &site->identity, FR_DRAIN_SALVAGE, NULL,
				      job.crash };
	struct fr_name name = fr_dump_name("crash", site->identity.id, 0);
	uint64_t quarter = (uint64_t)fr_limit(job.recorder, FR_KEY_MAX_SIZE) / 4;
	struct fr_history history = { .span = 1, .bytes = FR_MIN(FR_CRASH_HISTORY_BYTES, quarter) };
	int64_t now = fr_identity_steady_now(&site->identity);
	struct fr_folder folder;
	int dumps, err;

	if (job.dying && lacks_descriptors())
		fr_site_isolate(site, true);
	fr_spool_make_home(&job.recorder->spool, &job.recorder->site);
	folder = fr_site_folder(site);
	dumps = fr_site_open(site, FR_DIR_DUMPS);
	FR_HOOK("crash.salvaging");
	err = fr_salvage_into(&salvage, &folder,
			      atomic_load(&job.recorder->spool.disk_error) ? FR_SHADOW : FR_HOME,
			      &history.last);
	/* The tail alone first, and then in its place the whole. */
	if (!err)
		err = fr_dump_save(&folder, &history, dumps, name.text, now);
	FR_HOOK("crash.tail-saved");
	history.span = FR_CRASH_HISTORY;
	if (!err && fr_dump_save(&folder, &history, dumps, name.text, now) == 0)
		free_shared_memory(site, &folder);
	FR_HOOK("crash.dumped");
	say(site, name.text, err);
}

void fr_crash_dump(struct fr_recorder *recorder, const struct fr_crash *crash, int64_t deadline,
		   bool dying)
{
	job.recorder = recorder;
	job.crash = crash;
	job.deadline = deadline;
	job.dying = dying;
	job.tid = gettid();
	stop_everyone(recorder);
	fr_crash_dump_release();
	if (dying)
		fr_buffers_unmap_unused(&recorder->site.arena);
	/* The host's signal stack may be as small as 8 KiB. */
	if (!stack || getcontext(&job.writer) != 0) {
		write_dump();
		return;
	}
	job.writer.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
	job.writer.uc_link = &job.handler;
	makecontext(&job.writer, write_dump, 0);
	swapcontext(&job.handler, &job.writer);
}
