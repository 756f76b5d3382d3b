core_sources += \
	%D%/api_dump.c \
	%D%/changes.c %D%/changes.h \
	%D%/configure.c \
	%D%/control.c \
	%D%/crash.c %D%/crash.h \
	%D%/crash_dump.c %D%/crash_dump.h \
	%D%/crash_record.c %D%/crash_record.h \
	%D%/describe.c \
	%D%/dormant.c \
	%D%/errand.c \
	%D%/fork.c \
	%D%/grammar.c %D%/grammar.h \
	%D%/hosted.c %D%/hosted.h \
	%D%/indexer.c %D%/indexer.h \
	%D%/keeper.c \
	%D%/keys.c %D%/keys.h \
	%D%/last_thread.c \
	%D%/life.c \
	%D%/loop.c \
	%D%/loop.h \
	%D%/park.c %D%/park.h \
	%D%/profiling.c \
	%D%/protocol.c %D%/protocol.h \
	%D%/recorder.h \
	%D%/service.c %D%/service.h \
	%D%/settings.c %D%/settings.h \
	%D%/status.c \
	%D%/threads.c %D%/threads.h \
	%D%/unasked.c
