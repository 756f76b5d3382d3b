librecctl_la_SOURCES += \
	%D%/api.h \
	%D%/attach.c %D%/attach.h \
	%D%/buckets.c %D%/buckets.h \
	%D%/catalog.c %D%/catalog.h \
	%D%/cell.h \
	%D%/clauses.c %D%/clauses.h \
	%D%/formulas.c %D%/formulas.h \
	%D%/frames.c \
	%D%/grouping.c %D%/grouping.h \
	%D%/largest.c \
	%D%/listing.c \
	%D%/lookup.c %D%/lookup.h \
	%D%/module.c %D%/module.h \
	%D%/percentile.c \
	%D%/plan.c %D%/plan.h \
	%D%/results.c %D%/results.h \
	%D%/scan.c %D%/scan.h \
	%D%/script.c %D%/script.h \
	%D%/session.c %D%/session.h \
	%D%/suggest.c %D%/suggest.h \
	%D%/tables.c %D%/tables.h \
	%D%/time_bucket.c \
	%D%/units.c %D%/units.h \
	%D%/values.c %D%/values.h \
	%D%/view_crash.c %D%/view_slow.c %D%/view_threads.c %D%/view_timeline.c \
	%D%/views.c %D%/views.h

# The extension for SQLite. Libtool would link the two libraries whole, and with them the
# recorder's constructor, so it is given the names of their archives.
# nodelete: SQLite keeps the index's VFS in its list after the connection has unloaded us.
pkglib_LTLIBRARIES += %D%/flightrec.la
%C%_flightrec_la_SOURCES = %D%/extension.c
%C%_flightrec_la_LDFLAGS = $(AM_LDFLAGS) -module -shared -avoid-version \
	-Wl,--exclude-libs,ALL -Wl,-z,nodelete
%C%_flightrec_la_LIBADD = -L.libs -l:librecctl.a -l:libcore.a $(librecctl_la_LIBADD) $(core_libs)
EXTRA_%C%_flightrec_la_DEPENDENCIES = librecctl.la libcore.la
