/* storage/loss.c - see loss.h. The first entries, one per cause, have no thread and stay open. */
#include "storage/loss.h"

#define COUNT_MASK ((UINT64_C(1) << 46) - 1)
#define OPENING (UINT64_C(1) << 46)
#define OPEN (UINT64_C(1) << 47)
#define INCARNATION (UINT64_C(1) << 48)
/* A tag has the cause, above that the key, and from this bit on the type plus one. */
#define CAUSE_BITS 8
#define TYPE_SHIFT 47

void fr_losses_format(struct fr_loss *losses)
{
	for (unsigned cause = 0; cause < FR_LOSS_CAUSES; cause++) {
		atomic_init(&losses[cause].word, OPEN);
		atomic_init(&losses[cause].tag, cause);
	}
}

/* The times are relaxed throughout: they only say roughly when. */
static void widen(struct fr_loss *loss, uint64_t first_ticks, uint64_t last_ticks)
{
	if (!atomic_load_explicit(&loss->first_ticks, memory_order_relaxed))
		atomic_store_explicit(&loss->first_ticks, first_ticks, memory_order_relaxed);
	atomic_store_explicit(&loss->last_ticks, last_ticks, memory_order_relaxed);
}

static bool try_entry(struct fr_loss *loss, const struct fr_author *author, uint64_t tag,
		      uint64_t count)
{
	/* Acquire [loss-word], pairs with the release below: the tag is this incarnation's. */
	uint64_t word = atomic_load_explicit(&loss->word, memory_order_acquire);

	for (;;) {
		bool mine = (word & OPEN) &&
			    atomic_load_explicit(&loss->tag, memory_order_relaxed) == tag;

		if (!mine && (word & (OPEN | OPENING)))
			return false;
		/* Acquire [loss-closed], pairs with fr_losses_close(): the drain is done with it.
		 */
		if (!atomic_compare_exchange_weak_explicit(
			    &loss->word, &word, mine ? word + count : word | OPENING,
			    memory_order_acquire, memory_order_acquire))
			continue;
		if (mine)
			return true;
		loss->author = *author;
		loss->reported = (struct fr_tally){ 0 };
		atomic_store_explicit(&loss->tag, tag, memory_order_relaxed);
		atomic_store_explicit(&loss->first_ticks, 0, memory_order_relaxed);
		atomic_store_explicit(&loss->last_ticks, 0, memory_order_relaxed);
		/* Release [loss-word], pairs with the load above and with fr_loss_count(). */
		atomic_store_explicit(&loss->word, word | OPEN | count, memory_order_release);
		return true;
	}
}

void fr_loss_add(struct fr_loss *losses, const struct fr_author *author, struct fr_loss_kind kind,
		 uint64_t count, uint64_t first_ticks, uint64_t last_ticks)
{
	const unsigned named = FR_LOSSES - FR_LOSS_CAUSES;
	const struct fr_author *who = author ? author : &(const struct fr_author){ 0 };
	uint64_t tag = (uint64_t)(kind.type + 1) << TYPE_SHIFT |
		       (who->key << CAUSE_BITS) % (UINT64_C(1) << TYPE_SHIFT) | kind.cause;

	for (unsigned i = 0; tag != kind.cause && i < named; i++) {
		struct fr_loss *loss = &losses[FR_LOSS_CAUSES + (who->key + kind.type + i) % named];

		if (try_entry(loss, who, tag, count)) {
			widen(loss, first_ticks, last_ticks);
			return;
		}
	}
	widen(&losses[kind.cause], first_ticks, last_ticks);
	/* Relaxed: nothing else in this entry changes. */
	atomic_fetch_add_explicit(&losses[kind.cause].word, count, memory_order_relaxed);
}

uint64_t fr_loss_count(struct fr_loss *loss, struct fr_loss_kind *kind)
{
	/* Acquire [loss-word], pairs with try_entry(): the author and the tag are complete. */
	uint64_t word = atomic_load_explicit(&loss->word, memory_order_acquire);
	uint64_t tag = atomic_load_explicit(&loss->tag, memory_order_relaxed);
	uint8_t cause = (uint8_t)tag;

	kind->cause = cause < FR_LOSS_CAUSES ? (enum fr_loss_cause)cause : FR_LOSS_DAMAGED;
	kind->type = (uint32_t)(tag >> TYPE_SHIFT) - 1;
	return word & OPEN ? word & COUNT_MASK : 0;
}

void fr_losses_close(struct fr_loss *losses, uint64_t commits)
{
	for (unsigned i = 0; i < FR_LOSSES; i++) {
		struct fr_loss *loss = &losses[i];
		/* Acquire [loss-word], pairs with try_entry(): the tally is this incarnation's. */
		uint64_t word = atomic_load_explicit(&loss->word, memory_order_acquire);

		if (!(word & OPEN) ||
		    (word & COUNT_MASK) != fr_tally_read(&loss->reported, commits))
			continue;
		if (i < FR_LOSS_CAUSES) {
			atomic_store_explicit(&loss->first_ticks, 0, memory_order_relaxed);
			continue;
		}
		/* Release [loss-closed], pairs with try_entry(). Fails if more was just added. */
		atomic_compare_exchange_strong_explicit(&loss->word, &word,
							(word & -INCARNATION) + INCARNATION,
							memory_order_release, memory_order_relaxed);
	}
}
