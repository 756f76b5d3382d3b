/* tests/model/emitter.pml - a thread that emits: checkpoint/emit.c, storage/lane.c, and the
 * emitter's side of storage/buffer.c, epoch.c and loss.c. */

/* fr_loss_add() */
inline count_loss(amount) {
	YIELD;
	if
	:: losses[NAMED].state == OPEN -> losses[NAMED].count = losses[NAMED].count + amount
	:: losses[NAMED].state == OPENING ->
		losses[NAMELESS].count = losses[NAMELESS].count + amount
	:: losses[NAMED].state == CLOSED ->
		losses[NAMED].state = OPENING;
		YIELD;
#ifndef BREAK_LOSS_RESET
		reset(losses[NAMED].reported);
#endif
		losses[NAMED].count = amount;
		losses[NAMED].state = OPEN
	fi
}

#ifdef BREAK_TICKET
#define STILL_MINE (buffers[mine].state == OWNED)
#else
#define STILL_MINE (buffers[mine].state == OWNED && buffers[mine].ticket == ticket)
#endif

/* fr_buffer_retire(), and the lane forgets the buffer. */
inline retire() {
	if
	:: ticket ->
		YIELD;
		buffers[mine].state = (STILL_MINE -> FULL : buffers[mine].state);
		ticket = 0; mine = 0; written = 0
	:: else
	fi
}

/* fr_epoch_enter(), and follow() in lane.c. */
inline catch_up() {
	do
	:: off -> held[me] = 0; goto stop
	:: else ->
		generation = epoch;
		YIELD;
		held[me] = 0;
		marks[me] = generation;
		YIELD;
		if
		:: epoch == generation && !off -> break
		:: else -> YIELD
		fi
	od;
#ifndef BREAK_FOLLOW
	retire()
#else
	skip
#endif
}

/* fr_lane_try_enter() */
inline enter() {
	YIELD;
#ifdef BREAK_EPOCH_REREAD
	if
	:: epoch == generation && !off -> YIELD; held[me] = generation
	:: else -> held[me] = generation; catch_up()
	fi
#else
	held[me] = generation;
	if
	:: epoch == generation && !off
	:: else -> catch_up()
	fi
#endif
}

#ifdef BREAK_CLAIM
#define CAN_STEAL(b) (buffers[b].state == FULL)
#else
#define CAN_STEAL(b) (buffers[b].state == FULL && !buffers[b].claimed)
#endif

inline steal() {
#ifdef BREAK_STOLEN_STATE
	buffers[mine].state = TAKEN;
#else
	buffers[mine].state = STOLEN;
#endif
	TOUCH(mine);
#ifdef BREAK_STEAL_TALLY
	lost = buffers[mine].written;
#else
	lost = buffers[mine].written - buffers[mine].drained.after;
#endif
	if
	:: lost -> count_loss(lost); doubled = doubled + lost
	:: else
	fi;
	YIELD;
	doubled = doubled - lost;
	lost = 0
}

/* fr_buffer_acquire(). Nobody reads a buffer that is TAKEN, so that state takes no time. */
inline acquire() {
#ifdef GROWTH
	do
	:: true -> grow(mine)
	:: break
	od;
#endif
	YIELD;
	select(mine : 0 .. BUFFERS - 1);
	if
	:: buffers[mine].state == FREE
	:: CAN_STEAL(mine) -> steal()
	:: else ->
		mine = 0;
		pools[generation % 2] = pools[generation % 2] & ~BIT(event); /* as in wipe() */
		count_loss(1);
		refused++;
		goto leave
	fi;
	ticket = event;
	TOUCH(mine);
	wipe(mine);
	buffers[mine].generation = generation;
	buffers[mine].ticket = ticket;
	buffers[mine].state = OWNED
}

/* fr_lane_commit() */
inline commit_event() {
	buffers[mine].written = written + 1;
	committed = committed | BIT(event)
}

proctype emitter(byte me; byte event; byte last)
{
	byte generation = FIRST_GENERATION - 1;
	byte mine, ticket, written, lost; /* no buffer while the ticket is 0 */

	atomic {
		do
		:: event > last -> break
		:: else ->
			enter();
			YIELD;
			show_mark(me);
			pools[generation % 2] = pools[generation % 2] | BIT(event);
			/* Events differ in size, so any may be the one that does not fit. */
			if
			:: ticket && written < CAPACITY
			:: true -> retire(); acquire()
			fi;
			YIELD;
			TOUCH(mine);
#ifdef BREAK_WRITE_THEN_COMMIT
			commit_event();
			YIELD;
			buffers[mine].records[written] = event;
#else
			buffers[mine].records[written] = event;
			commit_event();
#endif
			written++;
			/* Leaving later would only keep the recorder from going on. */
leave:			marks[me] = 0;
			event++
		od;
stop:		marks[me] = 0;
		generation = 0; mine = 0; ticket = 0; written = 0; event = 0
	}
}
