# The programs of the tests that preload. As Debian builds its own: optimised, no frame pointers.
subject_flags = -pthread -O2 -fomit-frame-pointer $(WARNINGS)

check_PROGRAMS += %D%/subject %D%/thrower
%C%_subject_SOURCES = %D%/habits.c %D%/heap.c %D%/locks.c %D%/main.c %D%/process.c \
	%D%/signals.c %D%/subject.h %D%/timers.c
%C%_subject_CFLAGS = -std=gnu11 $(subject_flags)

%C%_thrower_SOURCES = %D%/thrower.cc
%C%_thrower_CXXFLAGS = -std=gnu++17 $(subject_flags)
%C%_thrower_LDFLAGS = $(AM_LDFLAGS) -Wl,--enable-new-dtags -Wl,-rpath,'$$ORIGIN/plugins'

check_LTLIBRARIES += %D%/plugin.la
%C%_plugin_la_SOURCES = %D%/plugin.cc
%C%_plugin_la_CXXFLAGS = $(subject_flags)
%C%_plugin_la_LDFLAGS = $(plugin_ldflags)
