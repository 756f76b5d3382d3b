core_sources += \
	%D%/cgroup.c %D%/cgroup.h \
	%D%/description.c %D%/description.h \
	%D%/files.c %D%/files.h \
	%D%/mappings.c %D%/mappings.h \
	%D%/statistics.c %D%/statistics.h \
	%D%/system.c %D%/system.h \
	%D%/thread_load.c %D%/thread_load.h

check_PROGRAMS += tests/e2e/system/worker
tests_e2e_system_worker_SOURCES = tests/e2e/system/load.c tests/e2e/system/paging.c \
	tests/e2e/system/worker.c tests/e2e/system/worker.h
tests_e2e_system_worker_CFLAGS = $(test_cflags)
tests_e2e_system_worker_LDADD = libhooked.la

TESTS += tests/e2e/test_statistics.py
EXTRA_DIST += tests/e2e/test_statistics.py
