/* tests/model/recorder.pml - the way of an event from a thread to a chunk, for Spin.
 *
 * Two emitters and the recorder thread take turns in every possible order. After each step the
 * model salvages what a kill would leave, and requires that
 *
 *	[once]		no event is recorded twice, and none that was not committed
 *	[counted]	recorded + lost = emitted, but for the one over-count below
 *	[resolves]	a recorded event's pooled reference gives the value that it was made for
 *
 * After a clean stop the same must hold of the chunks alone. The over-count: a thread that steals
 * a full buffer counts its events as lost before it gives them up, so after a kill between these
 * two steps they are both recorded and counted.
 *
 * The model allows more than the code does, so that the code's choices are among its own:
 *  - The recorder drains, shifts and recycles in any order, for ever, and any write may fail. So
 *    may the seal that follows, any number of times, unless SURE_SEAL is defined.
 *  - A batch takes any of the buffers. An emitter steals any full one, even if another is free.
 *  - Clearing a pool destroys its values at once; in the arena they last until overwritten.
 *
 * Left out: buffers' sizes, which blocks.pml has; the order of events, chunks' numbers and keys, a
 * stop while the disk fails, a kill of salvage itself, and all weak memory order but for the
 * emitter's mark, whose store is held back until the thread's next store or the recorder's barrier.
 * A signal handler's lane is just another emitter. A loop around a compare-and-swap is one step.
 *
 * With GROWTH the arena also grows and shrinks: see growth.pml.
 *
 * Each BREAK_ switch takes one part of the protocol out, and the run script expects a failure.
 */

#ifndef FIRST
#define FIRST 2 /* events of the first emitter */
#endif
#ifndef SECOND
#define SECOND 1
#endif
#ifndef BUFFERS
#define BUFFERS 2
#endif
#ifndef SHIFTS
#define SHIFTS 2
#endif
#define CAPACITY 2 /* events in a buffer */
#define EMITTERS 2
#define RECORDER EMITTERS

/* A thread runs alone from one YIELD to the next. There is one before each access whose order
 * against another thread's can matter; between stores whose order matters only to salvage there
 * is a KILL_POINT instead, which costs no states. */
chan turns = [0] of { byte };
#define YIELD turns ? eval(me)
#define KILL_POINT d_step { salvage() }

#include "arena.pml"
#ifdef GROWTH
#include "growth.pml"
#endif
#include "salvage.pml"
#include "emitter.pml"
#include "drain.pml"

init
{
	atomic {
		losses[NAMED].state = CLOSED;
#ifdef GROWTH
		d_step { format_blocks() };
#endif
		run recorder(RECORDER);
		run emitter(0, 1, FIRST);
		run emitter(1, FIRST + 1, FIRST + SECOND)
	}
	do
	:: KILL_POINT
	:: turns ! 0
	:: turns ! 1
	:: turns ! RECORDER
	od
}
