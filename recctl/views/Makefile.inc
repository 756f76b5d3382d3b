librecctl_la_SOURCES += \
	%D%/causes.c %D%/causes.h \
	%D%/diff.c \
	%D%/faults.c \
	%D%/functions.c %D%/functions.h \
	%D%/heap.c \
	%D%/hot.c \
	%D%/intervals.c %D%/intervals.h \
	%D%/locks.c \
	%D%/outliers.c %D%/outliers.h \
	%D%/runtime.c %D%/runtime.h \
	%D%/sheet.c %D%/sheet.h \
	%D%/side.c %D%/side.h \
	%D%/sites.c %D%/sites.h \
	%D%/spread.c %D%/spread.h \
	%D%/view.c %D%/view.h \
	%D%/why.c

noinst_PROGRAMS += doc/examples/outlier
doc_examples_outlier_SOURCES = doc/examples/outlier.c
doc_examples_outlier_LDFLAGS = $(AM_LDFLAGS) -no-install
doc_examples_outlier_LDADD = libflightrec.la

view_tests = tests/e2e/test_views.py tests/e2e/test_why.py tests/e2e/test_later_symbols.py
TESTS += $(view_tests)
EXTRA_DIST += $(view_tests) tests/e2e/views/Profiled.java tests/e2e/views/lines.c \
	tests/e2e/views/made.py
