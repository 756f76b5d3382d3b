core_sources += \
	%D%/api_dump.c \
	%D%/changes.c %D%/changes.h \
	%D%/configure.c \
	%D%/control.c %D%/control.h \
	%D%/crash.c %D%/crash.h \
	%D%/crash_dump.c %D%/crash_dump.h \
	%D%/crash_record.c %D%/crash_record.h \
	%D%/describe.c \
	%D%/dormant.c \
	%D%/errand.c \
	%D%/exit.c \
	%D%/fork.c \
	%D%/grammar.c %D%/grammar.h \
	%D%/halt.c %D%/halt.h \
	%D%/hosted.c %D%/hosted.h \
	%D%/indexer.c %D%/indexer.h \
	%D%/keeper.c %D%/keeper.h %D%/keeper_job.c %D%/keeper_shadow.c \
	%D%/keys.c %D%/keys.h \
	%D%/last_thread.c \
	%D%/lifecycle.c %D%/lifecycle.h \
	%D%/loop.c %D%/loop.h \
	%D%/pause.c %D%/pause.h \
	%D%/protocol.c %D%/protocol.h \
	%D%/recorder.h \
	%D%/serve.c \
	%D%/service.c %D%/service.h \
	%D%/settings.c %D%/settings.h \
	%D%/status.c \
	%D%/threads.c %D%/threads.h \
	%D%/unasked.c
