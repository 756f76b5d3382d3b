/* checkpoint/shift.c - see shift.h. */
#include "checkpoint/shift.h"

#include "checkpoint/pool.h"
#include "storage/epoch.h"
#include "storage/hook.h"
#include "storage/thread.h"

bool fr_shift(struct fr_shift *shift)
{
	if (shift->old)
		return false;
	*shift = (struct fr_shift){ .old = fr_epoch_shift(),
				    .since = fr_now(),
				    .lasted = fr_now() - shift->since > FR_SECOND };
	FR_HOOK("shift.shifted");
	return true;
}

bool fr_shift_recycle(struct fr_shift *shift, const struct fr_arena *arena)
{
	if (!shift->old)
		return false;
	/* Once seen outside, a thread can be marked again only on its way to the new epoch. */
	shift->threads_left = shift->threads_left || fr_epoch_left(shift->old);
	if (!shift->threads_left)
		return false;
	if (fr_buffers_scavenge(arena, shift->old))
		return true;
	for (int kind = 0; kind < FR_POOL_KINDS; kind++)
		fr_pool_clear(fr_pool_of(arena, (enum fr_pool_kind)kind, shift->old),
			      shift->lasted);
	shift->old = 0;
	FR_HOOK("shift.recycled");
	return false;
}
