/* tests/model/drain.pml - the recorder thread: repository/drain/drain.c and notes.c,
 * repository/spool.c, checkpoint/shift.c, and its side of storage/buffer.c, epoch.c and loss.c. */

#define IN_USE(b) (buffers[b].state == OWNED || buffers[b].state == FULL)

/* A loop that may yield. */
#define FOR_ALL(count) for (i : 0 .. count - 1) {
#define END_FOR }; i = 0

/* fr_tally_propose() */
inline propose(tally, value) {
	tally.before = POSITION(tally);
#ifdef BREAK_TALLY_ORDER
	tally.after = value;
	KILL_POINT;
	tally.proposed = 1
#else
	tally.proposed = 1;
	KILL_POINT;
	tally.after = value
#endif
}

inline withdraw(tally) {
	tally.after = (tally.proposed -> tally.before : tally.after)
}

inline settle(tally) {
	tally.proposed = 0; tally.before = 0
}

/* fr_journal_commit(): one store changes the record and every tally. */
inline commit_length(length) {
	d_step {
		assign(journal, length);
		EACH(each, BUFFERS) settle(buffers[each].drained) DONE;
		EACH(each, LOSSES) settle(losses[each].reported) DONE
	}
}

#ifdef BREAK_FULL_WHEN_CLAIMED
#define MAY_FREE(b) (buffers[b].state == FULL)
#else
#define MAY_FREE(b) (was_full & BIT(b))
#endif

inline unclaim(b) {
	buffers[b].claimed = 0;
	was_full = was_full & ~BIT(b)
}

/* fr_buffer_free() or fr_buffer_unclaim(), for a buffer that is drained as far as it was read. */
inline release(b) {
	YIELD;
	if
	:: MAY_FREE(b) -> wipe(b); buffers[b].state = FREE
	:: else
	fi;
	unclaim(b)
}

inline release_buffers() {
	FOR_ALL(BUFFERS)
		if
		:: buffers[i].claimed -> release(i)
		:: else
		fi
	END_FOR
}

/* claim_buffers() and add_events(). Only the pass after the stop must take every buffer. */
inline add_events() {
	FOR_ALL(BUFFERS)
		YIELD;
		if
		:: !off || !IN_USE(i)
		:: IN_USE(i) ->
			buffers[i].claimed = 1;
			was_full = was_full | (buffers[i].state == FULL -> BIT(i) : 0);
			if
			:: buffers[i].state == OWNED -> YIELD
			:: else
			fi;
			if
			:: buffers[i].written == POSITION(buffers[i].drained) -> release(i)
			:: else ->
				d_step { transcode(i, buffers[i].written, next.events) };
				propose(buffers[i].drained, buffers[i].written)
			fi
		fi
	END_FOR
}

inline note_losses() {
	FOR_ALL(LOSSES)
		if
		:: UNREPORTED(losses[i]) ->
			next.lost = next.lost + UNREPORTED(losses[i]);
			propose(losses[i].reported, losses[i].count)
		:: !off || !UNREPORTED(losses[i])
		fi
	END_FOR
}

/* fr_losses_close(): its compare-and-swap fails if more was added. */
inline close_losses() {
	if
	:: losses[NAMED].state == OPEN && !UNREPORTED(losses[NAMED]) ->
		YIELD;
		if
#ifndef BREAK_LOSS_CLOSE
		:: UNREPORTED(losses[NAMED])
#endif
		:: else -> losses[NAMED].state = CLOSED; losses[NAMED].count = 0
		fi
	:: else
	fi
}

/* fr_spool_seal(), which may fail. A sealed chunk counts at its file's length. */
inline seal() {
	if
#ifndef SURE_SEAL
	:: must_seal = 1;
#ifdef BREAK_END_AFTER_SEAL
		commit_length(file)
#endif
#endif
	:: must_seal = 0;
#ifndef BREAK_TRUNCATE
		assign(file, journal);
#endif
		KILL_POINT;
		commit_length(file);
		believed = 0
	fi
}

/* fr_drain_abandon(). The drain goes on believing that the chunk has the batch's constants. */
inline abandon() {
	believed = next.events & ~journal.events;
#ifndef BREAK_WITHDRAW
	d_step {
		EACH(each, BUFFERS) withdraw(buffers[each].drained) DONE;
		EACH(each, LOSSES) withdraw(losses[each].reported) DONE
	};
#endif
	assign(next, journal);
	FOR_ALL(BUFFERS)
		if
		:: buffers[i].claimed -> YIELD; unclaim(i)
		:: else
		fi
	END_FOR
}

/* One batch of fr_spool_flush(). `next` is the length that it would bring the file to. */
inline flush() {
#if !defined(BREAK_RETRY_SEAL) && !defined(SURE_SEAL)
	if
	:: must_seal -> seal()
	:: else
	fi;
	if
	:: must_seal -> goto idle
	:: else
	fi;
#endif
	add_events();
	YIELD;
	note_losses();
	if
	:: next.events == journal.events && next.lost == journal.lost
	:: else ->
#ifdef BREAK_WRITE_FIRST
		commit_length(next);
		KILL_POINT;
#endif
		assign(file, next);
		KILL_POINT;
		if
		:: !off -> abandon(); seal()
		:: true ->
			assert(!(next.events & believed)); /* [resolves] */
#ifdef BREAK_COMMIT_THEN_FREE
			release_buffers();
			KILL_POINT;
#endif
			commit_length(next);
			KILL_POINT;
			release_buffers();
			close_losses()
		fi
	fi
}

inline barrier() {
#ifndef BREAK_BARRIER
	show_mark(0); show_mark(1)
#else
	skip
#endif
}

/* fr_epoch_left() */
inline look_at_marks() {
	FOR_ALL(EMITTERS)
		YIELD;
		if
		:: marks[i] && marks[i] <= old -> i = 0; goto idle
		:: else
		fi
	END_FOR
}

/* fr_buffers_scavenge(). Its claim lasts only while it retires, and so takes no time. */
inline scavenge() {
	FOR_ALL(BUFFERS)
		YIELD;
		if
		:: IN_USE(i) && buffers[i].generation <= old -> buffers[i].state = FULL; pinned = 1
#ifndef BREAK_STOLEN_PINS
		:: buffers[i].state == STOLEN -> pinned = 1
#endif
		:: else
		fi
	END_FOR
}

/* fr_shift_recycle() */
inline recycle() {
#ifndef BREAK_WAIT_FOR_MARKS
	if
	:: !threads_left -> look_at_marks(); threads_left = 1
	:: else
	fi;
#endif
	scavenge();
	if
#ifndef BREAK_WAIT_FOR_RECORDS
	:: pinned
#endif
	:: else -> YIELD; pools[old % 2] = 0; old = 0; threads_left = 0
	fi;
	pinned = 0
}

/* store_the_rest() in recorder/loop.c */
inline stop_emitters() {
	off = 1; old = 0; threads_left = 0;
	barrier();
#ifndef BREAK_WAIT_AT_STOP
	do
	:: marks[0] || marks[1] -> YIELD
	:: else -> break
	od
#endif
}

proctype recorder(byte me)
{
	byte i, was_full, old, believed;
	bit threads_left, pinned, must_seal;
	Content next;

	atomic {
		skip; /* Spin allows no label here */
idle:		YIELD;
		if
		:: !old && epoch < FIRST_GENERATION + SHIFTS ->
			old = epoch; epoch++; barrier(); goto idle
		:: old -> recycle(); goto idle
#ifdef GROWTH
		:: true -> grow(i); goto idle
		:: true -> shrink(i); goto idle
#endif
		:: !must_seal -> stop_emitters()
		:: true
		fi;
		flush();
		if
		:: off -> stopped = 1
		:: else -> goto idle
		fi
	}
}
