/* tests/model/blocks.pml - the splitting and merging of buffers in storage/buffer.c, for Spin.
 *
 * One block is either a large buffer or four small ones. Two emitters take, steal, split and
 * retire buffers, for ever, while the drain searches the table, frees and merges. The drain also
 * gives the block's memory back, and an emitter reserves it again. Each access to a word is one
 * step. What the buffers hold is left to recorder.pml. It must be that
 *
 *	[alone]		no unit is in two buffers that are in use
 *	[found]		a search meets each buffer that was in use before it began, and still is
 *	[none lost]	whenever all are at rest, each unit is in exactly one buffer
 *	[reserved]	no unit is in use while the block has no memory
 */

#define UNITS 4
#define EMITTERS 2

#define INSIDE 0
#define FREE 1
#define TAKEN 2
#define OWNED 3
#define FULL 4
#define ABSENT 5
#define LARGE 8
#define CLAIMED 16

#define STATE(word) ((word) & 7)
#define IN_USE(word) (STATE(word) == OWNED || STATE(word) == FULL)
#define SPAN(word) ((word) & LARGE -> UNITS : 1)
#define MASK(unit, word) (((1 << SPAN(word)) - 1) << (unit))

byte words[UNITS];
bit bare; /* the block has no memory */

/* What the properties are measured against; the protocol does not read these. */
byte in_use; /* units */
byte due;    /* first units of the buffers that the search has yet to meet */
byte busy;   /* threads that are between two states of rest */
hidden byte each, covered;

inline rest() {
	d_step {
		busy--;
		covered = 0;
		for (each : 0 .. UNITS - 1) {
			if
			:: !busy && words[each] != INSIDE ->
				assert(STATE(words[each]) != TAKEN); /* [none lost] */
				assert(!(covered & MASK(each, words[each])));
				covered = covered | MASK(each, words[each])
			:: else
			fi
		};
		assert(busy || covered == (1 << UNITS) - 1)
	}
}

/* The buffer that starts at `unit` is in use no more. */
inline give_up() {
	in_use = in_use & ~MASK(unit, words[unit]);
	due = due & ~(1 << unit)
}

inline split() {
#ifndef BREAK_SHRINK_FIRST
	words[0] = TAKEN;
#endif
	words[1] = FREE;
	words[2] = FREE;
	words[3] = FREE;
	size = 0
}

inline grow() {
	atomic { words[0] == (ABSENT | LARGE) -> words[0] = TAKEN | LARGE; busy++ };
	bare = 0;
	atomic { words[0] = FREE | LARGE; rest() }
}

#ifdef BREAK_ONLY_WHOLE_GOES
#define MAY_GO(word) (STATE(word) == FREE)
#else
#define MAY_GO(word) ((word) == (FREE | LARGE))
#endif

/* fr_buffers_shrink() */
inline shrink() {
	atomic { MAY_GO(words[0]) -> words[0] = TAKEN | LARGE; busy++ };
	atomic { bare = 1; assert(!in_use) }; /* [reserved] */
	atomic { words[0] = ABSENT | LARGE; rest() }
}

/* fr_buffer_acquire() and fr_buffer_retire(). A search may come upon any word. */
active [EMITTERS] proctype emitter()
{
	byte unit, size;

	do
	:: atomic {
		select(unit : 0 .. UNITS - 1);
		if
		:: STATE(words[unit]) == FREE
		:: (words[unit] & ~LARGE) == FULL -> give_up()
		:: else -> unit = 0; goto next
		fi;
		size = words[unit] & LARGE;
		words[unit] = TAKEN | size;
		busy++
	   };
	   if
	   :: size -> split()
	   :: true
	   fi;
	   atomic {
		words[unit] = OWNED | size;
		assert(!(in_use & MASK(unit, size))); /* [alone] */
		assert(!bare); /* [reserved] */
		in_use = in_use | MASK(unit, size);
		rest()
	   };
	   atomic { words[unit] = words[unit] + FULL - OWNED; unit = 0; size = 0 };
next:	   skip
	:: grow()
	od
}

/* take_siblings(), and the rest of fr_buffer_free(). */
inline free_small() {
	for (at : 0 .. UNITS - 1) {
		if
		:: at != unit && words[at] != FREE -> goto alone
		:: else
		fi
	};
	for (at : 0 .. UNITS - 1) {
		atomic {
			if
			:: at == unit
#ifndef BREAK_SIBLING_SWAP
			:: at != unit && words[at] != FREE -> goto give_back
#endif
			:: else -> words[at] = TAKEN
			fi
		}
	};
	for (at : 0 .. UNITS - 1) {
#ifdef BREAK_SIBLINGS_INSIDE
		skip
#else
		words[at] = INSIDE
#endif
	};
	words[0] = FREE | LARGE;
	goto freed;
give_back:
#ifndef BREAK_GIVE_BACK
	do
	:: at > 0 -> at--; words[at] = (at == unit -> words[at] : FREE)
	:: else -> break
	od;
#endif
alone:	words[unit] = FREE;
freed:	at = 0
}

/* fr_drain_begin() with fr_buffer_next(), or fr_buffer_claim() and fr_buffer_free(). */
active proctype drain()
{
	byte unit, at;

	words[0] = FREE | LARGE;
	do
	:: d_step {
		for (each : 0 .. UNITS - 1) {
			due = due | (IN_USE(words[each]) -> 1 << each : 0)
		};
		skip
	   };
	   do
	   :: d_step { unit < UNITS -> due = due & ~(1 << unit); unit = unit + SPAN(words[unit]) }
	   :: else -> break
	   od;
	   atomic { assert(!due); unit = 0 } /* [found] */
	:: atomic {
		select(unit : 0 .. UNITS - 1);
		if
		:: STATE(words[unit]) == FULL ->
			words[unit] = words[unit] | CLAIMED; give_up(); busy++
		:: else -> unit = 0; goto next
		fi
	   };
	   if
	   :: words[unit] & LARGE -> words[unit] = FREE | LARGE
	   :: else -> free_small()
	   fi;
	   atomic { unit = 0; rest() };
next:	   skip
	:: shrink()
	od
}
