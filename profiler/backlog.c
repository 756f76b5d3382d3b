/* profiler/backlog.c - see backlog.h. The atomics are sequentially consistent. */
#include "profiler/backlog.h"
#include "storage/sanitizer.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Several threads' worth for the moment that a start takes. Each table is made when it is needed.
 */
#define ITEMS_MAX 1024
#define ITEMS_IN_A_TABLE 16

struct item {
	atomic_bool whole;
	struct fr_sample sample;
	struct fr_author author;
	struct fr_constant stack;
	frec_value values[3];
	fr_frame frames[FR_FRAMES_MAX + 1];
};

static void *_Atomic tables[ITEMS_MAX / ITEMS_IN_A_TABLE];
static _Atomic uint32_t taken, replayed, dropped;

static struct item *item_at(uint32_t place)
{
	struct item *table = fr_pages_once(&tables[place % ITEMS_MAX / ITEMS_IN_A_TABLE],
					   ITEMS_IN_A_TABLE * sizeof(*table));

	return table ? table + place % ITEMS_IN_A_TABLE : NULL;
}

bool fr_backlog_add(const struct fr_sample *sample)
{
	uint32_t place = atomic_load(&taken);
	struct item *item;

	do {
		if (place - atomic_load(&replayed) >= ITEMS_MAX || !(item = item_at(place))) {
			atomic_fetch_add(&dropped, sample->repeats + 1);
			return false;
		}
	} while (!atomic_compare_exchange_weak(&taken, &place, place + 1));
	item->author = (struct fr_author){ .tid = (uint64_t)gettid() };
	prctl(PR_GET_NAME, item->author.name);
	item->stack = *sample->stack;
	if (item->stack.size)
		item->stack.bytes =
			fr_copy_shared(item->frames, item->stack.bytes, item->stack.size);
	item->sample = *sample;
	item->sample.values =
		fr_copy_shared(item->values, sample->values, sample->count * sizeof(frec_value));
	item->sample.author = &item->author;
	item->sample.stack = &item->stack;
	atomic_store(&item->whole, true);
	return true;
}

bool fr_backlog_is_empty(void)
{
	return atomic_load(&taken) == atomic_load(&replayed);
}

void fr_backlog_replay(void)
{
	struct fr_author last = { 0 };

	while (!fr_backlog_is_empty() && !fr_epoch_is_off()) {
		struct item *item = item_at(atomic_load(&replayed));
		struct fr_lane *lane = atomic_load(&item->whole) ? fr_lane_enter(fr_ticks()) : NULL;

		if (!lane)
			return;
		item->author.key = last.key;
		if (!last.key || memcmp(&last, &item->author, sizeof(last)) != 0)
			item->author.key = fr_author_key(lane->arena);
		last = item->author;
		fr_sample_write(lane, &item->sample);
		if (atomic_load(&dropped))
			fr_loss_add(lane->arena->header->losses, NULL,
				    FR_LOSS_OF_ANY_TYPE(FR_LOSS_NO_ARENA),
				    atomic_exchange(&dropped, 0), item->sample.began, fr_ticks());
		fr_lane_leave(lane);
		atomic_store(&item->whole, false);
		atomic_fetch_add(&replayed, 1);
	}
}

void fr_backlog_clear(void)
{
	for (uint32_t place = atomic_load(&replayed); place != atomic_load(&taken); place++)
		atomic_store(&item_at(place)->whole, false);
	atomic_store(&dropped, 0);
	atomic_store(&replayed, 0);
	atomic_store(&taken, 0);
}
