core_sources += \
	%D%/arena.c %D%/arena.h \
	%D%/buffer.c %D%/buffer.h \
	%D%/calibration.c %D%/calibration.h \
	%D%/child_slots.c %D%/child_slots.h \
	%D%/clock.c %D%/clock.h \
	%D%/compiler.h \
	%D%/distance.c %D%/distance.h \
	%D%/epoch.c %D%/epoch.h \
	%D%/error.c %D%/error.h \
	%D%/hash.h \
	%D%/hook.h \
	%D%/lane.c %D%/lane.h \
	%D%/lock.c %D%/lock.h \
	%D%/loss.c %D%/loss.h \
	%D%/map.c %D%/map.h \
	%D%/memory.c %D%/memory.h \
	%D%/mutex.h \
	%D%/postbox.c %D%/postbox.h \
	%D%/private_heap.c %D%/private_heap.h \
	%D%/random.c %D%/random.h \
	%D%/record.h \
	%D%/sanitizer.c %D%/sanitizer.h \
	%D%/say.c %D%/say.h \
	%D%/seccomp.c %D%/seccomp.h \
	%D%/signals.c %D%/signals.h \
	%D%/sort.c %D%/sort.h \
	%D%/sparse.c %D%/sparse.h \
	%D%/tally.h \
	%D%/text.c %D%/text.h \
	%D%/thread.c %D%/thread.h \
	%D%/timer.c %D%/timer.h \
	%D%/units.c %D%/units.h
