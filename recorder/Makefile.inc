core_sources += \
	%D%/api_dump.c \
	%D%/control.c \
	%D%/crash.c %D%/crash.h \
	%D%/crash_dump.c %D%/crash_dump.h \
	%D%/crash_record.c %D%/crash_record.h \
	%D%/errand.c \
	%D%/fork.c \
	%D%/indexer.c %D%/indexer.h \
	%D%/keeper.c \
	%D%/keys.c %D%/keys.h \
	%D%/last_thread.c \
	%D%/lock.c %D%/lock.h \
	%D%/loop.c \
	%D%/protocol.c %D%/protocol.h \
	%D%/recorder.h \
	%D%/service.c %D%/service.h \
	%D%/settings.c %D%/settings.h \
	%D%/status.c \
	%D%/threads.c %D%/threads.h
