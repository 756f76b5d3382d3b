/* tests/model/arena.pml - what is shared: the arena, the epoch word and the chunk files.
 * Events are numbered from 1, and a set of them is a mask. */

#define BIT(event) (1 << (event))
/* A loop within one step. Spin wants a statement behind it. */
#define EACH(i, count) for (i : 0 .. count - 1) {
#define DONE }; skip

hidden byte slot, each, start, found;

/* storage/tally.h. `proposed` stands for "its commit number is yet to come", which keeps the
 * number of commits out of the state. */
typedef Tally {
	unsigned before : 3;
	unsigned after : 3;
	bit proposed
};

#ifdef BREAK_TALLY_TIE
#define POSITION(tally) (tally.after)
#else
#define POSITION(tally) (tally.proposed -> tally.before : tally.after)
#endif

inline reset(tally) {
	tally.before = 0; tally.after = 0; tally.proposed = 0
}

/* storage/buffer.h */
#define FREE 0
#define TAKEN 1
#define OWNED 2
#define FULL 3
#define STOLEN 4
#define ABSENT 5
#define UNUSED 6 /* its word is still zero */

#define HOLDS_EVENTS(b) (buffers[b].state >= OWNED && buffers[b].state <= STOLEN)
#define TOUCH(b) assert(!buffers[b].bare) /* [reserved], see growth.pml */

typedef Buffer {
	unsigned state : 3;
	bit claimed;
	bit bare; /* it has no memory */
	unsigned ticket : 3; /* the event that it was acquired for */
	unsigned written : 2;
	unsigned generation : 3;
	byte records[CAPACITY];
	Tally drained
};

Buffer buffers[BUFFERS];

/* checkpoint/pool.c: the events whose values are in each half. No two share a value. */
byte pools[2];

/* Its values go too, so that states which differ only in the past are one. */
inline wipe(b) {
	d_step {
		EACH(slot, CAPACITY)
			found = BIT(buffers[b].records[slot]);
			pools[0] = pools[0] & ~found;
			pools[1] = pools[1] & ~found;
			buffers[b].records[slot] = 0
		DONE;
		buffers[b].written = 0;
		buffers[b].generation = 0;
		buffers[b].ticket = 0;
		reset(buffers[b].drained)
	}
}

/* storage/loss.c: the entry that is always open, and one that is opened and closed. */
#define NAMELESS 0
#define NAMED 1
#define LOSSES 2
#define OPEN 0
#define OPENING 1
#define CLOSED 2

typedef Loss {
	unsigned state : 2;
	unsigned count : 3;
	Tally reported
};

Loss losses[LOSSES];

#define UNREPORTED(loss)                                                \
	(loss.state == OPEN && loss.count > POSITION(loss.reported) -> \
	 loss.count - POSITION(loss.reported) : 0)

/* storage/epoch.c */
#define FIRST_GENERATION 2
byte epoch = FIRST_GENERATION;
bit off;
byte marks[EMITTERS];
byte held[EMITTERS]; /* a mark that other processors cannot see yet */

inline show_mark(t) {
	marks[t] = (held[t] -> held[t] : marks[t]); held[t] = 0
}

/* The chunks are one long file here, and a length of it is known by what lies within. */
typedef Content {
	byte events;
	byte lost
};

inline assign(to, from) {
	to.events = from.events; to.lost = from.lost
}

Content file;	 /* with what was written and not committed */
Content journal; /* the sealed chunks, and the open one's length in the commit record */
bit stopped;	 /* cleanly, and the arena is gone */

/* What the properties are measured against; the protocol does not read these. */
byte committed; /* events */
byte refused;	/* how many found no buffer, and were counted */
byte doubled;	/* how many are counted as lost and still in a stolen buffer */

/* Adds a buffer's events from its tally up to a position to a set: drain/transcode.c. */
inline transcode(b, limit, set) {
	TOUCH(b);
	start = POSITION(buffers[b].drained);
	assert(start <= limit);
	EACH(slot, CAPACITY)
		if
		:: start <= slot && slot < limit ->
			found = BIT(buffers[b].records[slot]);
			assert(committed & ~set & found); /* [once] */
			assert(pools[buffers[b].generation % 2] & found); /* [resolves] */
			set = set | found
		:: else
		fi
	DONE
}
