core_sources += \
	%D%/account.c %D%/account.h \
	%D%/backlog.c %D%/backlog.h \
	%D%/handler.c %D%/handler.h \
	%D%/heap.c %D%/heap.h \
	%D%/knobs.h \
	%D%/locks.c %D%/locks.h \
	%D%/masks.c %D%/masks.h \
	%D%/proc.c %D%/proc.h \
	%D%/profiler.c %D%/profiler.h \
	%D%/roster.c %D%/roster.h \
	%D%/sample.c %D%/sample.h \
	%D%/sampled.c %D%/sampled.h \
	%D%/timers.c %D%/timers.h \
	%D%/wall.c %D%/wall.h

include %D%/system/Makefile.inc
