/* tests/model/salvage.pml - what repository/salvage.c makes of the arena and the files after a
 * kill, and the properties. It changes nothing, so it can be tried in every state. */

hidden byte recorded, counted, missing;

/* seal_open_chunk(): up to the committed length, or as far as the file goes. */
inline take_chunks() {
#ifdef BREAK_COMMITTED_LENGTH
	recorded = file.events;
	counted = file.lost
#else
	recorded = file.events & journal.events;
	counted = (file.lost < journal.lost -> file.lost : journal.lost)
#endif
}

/* fr_salvage_tail() */
inline take_tail() {
	EACH(each, BUFFERS)
		if
		:: HOLDS_EVENTS(each) -> transcode(each, buffers[each].written, recorded)
		:: else
		fi
	DONE;
	EACH(each, LOSSES)
		counted = counted + UNREPORTED(losses[each])
	DONE
}

inline salvage() {
#ifdef GROWTH
	check_words();
#endif
	take_chunks();
	if
	:: !stopped -> take_tail()
	:: else
	fi;
	missing = refused;
	EACH(each, FIRST + SECOND)
		missing = missing + (committed & ~recorded & BIT(each + 1) -> 1 : 0)
	DONE;
#ifdef BREAK_ALLOWANCE
	assert(counted == missing)
#else
	assert(counted == missing + doubled) /* [counted] */
#endif
}
