/* tests/model/growth.pml - how blocks get their memory and give it back: grow() and
 * fr_buffers_shrink() in storage/buffer.c. With GROWTH, each buffer of recorder.pml is a block, and
 * only the first has memory at the start. Beside that model's properties, it must be that
 *
 *	[reserved]	nobody, salvage included, touches a block or a word that has no memory
 *
 * Any thread may grow the arena at any time, and any reservation may fail. So the counts `held` and
 * `allowed`, which only make that rarer, are left out.
 */

byte reached = 1;
byte words_reserved = 1; /* of so many blocks */

inline format_blocks() {
	EACH(each, BUFFERS)
		buffers[each].state = (each -> UNUSED : FREE);
		buffers[each].bare = (each > 0)
	DONE
}

/* A search reads the words of all the blocks that are reached. */
inline check_words() {
	assert(reached <= words_reserved) /* [reserved] */
}

inline reserve_word(b) {
	words_reserved = (b < words_reserved -> words_reserved : b + 1)
}

/* reach(). Between its two stores the word is zero, which others treat as they do TAKEN. */
inline reach(b) {
	b = reached;
#ifndef BREAK_WORD_FIRST
	reserve_word(b);
#endif
#ifdef BREAK_REACH_SWAP
	YIELD;
#endif
	reached = b + 1;
	YIELD;
#ifdef BREAK_WORD_FIRST
	reserve_word(b);
#endif
	buffers[b].state = TAKEN
}

inline take_absent(b) {
#ifdef BREAK_ABSENT_SWAP
	YIELD;
#endif
	buffers[b].state = TAKEN
}

inline reserve_and_publish(b) {
#ifdef BREAK_RESERVE_FIRST
	buffers[b].state = FREE;
	YIELD;
	buffers[b].bare = 0
#else
	YIELD;
	if
	:: buffers[b].bare = 0; YIELD; buffers[b].state = FREE
#ifdef BREAK_RESERVE_FAILS
	:: buffers[b].state = FREE
#else
	:: buffers[b].state = ABSENT
#endif
	fi
#endif
}

/* `b` is a variable of the thread's, and 0 before and after. The first block is never absent. */
inline grow(b) {
	YIELD;
	select(b : 1 .. BUFFERS - 1);
	if
	:: buffers[b].state == ABSENT -> take_absent(b)
	:: reached < BUFFERS -> reach(b)
	:: else -> b = 0
	fi;
	if
	:: b -> reserve_and_publish(b); b = 0
	:: else
	fi
}

/* fr_pages_release(). What the block held is gone. */
inline give_back(b) {
	YIELD;
	wipe(b);
	buffers[b].bare = 1
}

#ifdef BREAK_ONLY_FREE_GOES
#define MAY_GO(b) (buffers[b].state == FREE || buffers[b].state == FULL)
#else
#define MAY_GO(b) (buffers[b].state == FREE)
#endif

inline shrink(b) {
	select(b : 1 .. BUFFERS - 1);
	if
	:: MAY_GO(b) ->
#ifndef BREAK_TAKE_TO_RELEASE
		buffers[b].state = TAKEN;
#endif
#ifdef BREAK_RELEASE_FIRST
		buffers[b].state = ABSENT;
		give_back(b)
#else
		give_back(b);
		YIELD;
		buffers[b].state = ABSENT
#endif
	:: else
	fi;
	b = 0
}

#ifdef BREAK_SKIP_ABSENT
#undef HOLDS_EVENTS
#define HOLDS_EVENTS(b) (buffers[b].state >= OWNED && buffers[b].state != UNUSED)
#endif
