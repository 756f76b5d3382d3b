/* storage/random.c - see random.h. A hashed counter; relaxed, since it guards nothing. */
#include "storage/random.h"

#include "storage/clock.h"
#include "storage/hash.h"
#include "storage/hook.h"

#include <unistd.h>

static _Atomic uint64_t state;

void fr_random_seed(void)
{
	uint64_t fixed = (uint64_t)FR_HOOK_VALUE("random.seed");

	atomic_store_explicit(
		&state, fixed ? fixed : fr_hash_mix((uint64_t)fr_now(), (uint64_t)getpid() << 40),
		memory_order_relaxed);
}

uint64_t fr_random(void)
{
	uint64_t count =
		atomic_fetch_add_explicit(&state, 0x243f6a8885a308d3u, memory_order_relaxed);

	return fr_hash_mix(fr_hash_mix(count, count >> 29), 0);
}
