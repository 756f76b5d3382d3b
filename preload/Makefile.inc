lib_LTLIBRARIES += libflightrec-preload.la
libflightrec_preload_la_SOURCES = \
	%D%/credentials.c \
	%D%/exec.c \
	%D%/handlers.c %D%/handlers.h \
	%D%/heap.c \
	%D%/launch.c %D%/launch.h \
	%D%/load.c \
	%D%/locks.c \
	%D%/mlock.c \
	%D%/new.c \
	%D%/next.c %D%/next.h \
	%D%/signals.c \
	%D%/threads.c
# Tail calls keep the hooks out of the host's stacks. A sanitizer must have malloc() to itself, and
# the fortified headers define some of these functions inline.
libflightrec_preload_la_CFLAGS = $(AM_CFLAGS) -foptimize-sibling-calls -fno-builtin \
	-fno-sanitize=all -U_FORTIFY_SOURCE
EXTRA_libflightrec_preload_la_DEPENDENCIES = libflightrec.la %D%/hidden.map
EXTRA_DIST += %D%/hidden.map
# Its own build of libflightrec lies beside it, installed or not. That is named past libtool, which
# would else link this library anew, in the build tree, at each installation.
libflightrec_preload_la_LDFLAGS = $(AM_LDFLAGS) -shared -avoid-version -Wl,-z,now -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/%D%/hidden.map -Wl,-rpath,'$$ORIGIN' \
	-Wl,$(top_builddir)/.libs/libflightrec.so
