core_sources += \
	%D%/attach.c %D%/attach.h \
	%D%/cgroup.c %D%/cgroup.h \
	%D%/description.c %D%/description.h \
	%D%/fault_events.c %D%/fault_events.h \
	%D%/faults.c %D%/faults.h \
	%D%/files.c %D%/files.h \
	%D%/mappings.c %D%/mappings.h \
	%D%/perf.c %D%/perf.h \
	%D%/rings.c %D%/rings.h \
	%D%/statistics.c %D%/statistics.h \
	%D%/system.c %D%/system.h \
	%D%/thread_load.c %D%/thread_load.h

tests_e2e_system_worker_SOURCES = tests/e2e/system/load.c tests/e2e/system/paging.c \
	tests/e2e/system/worker.c tests/e2e/system/worker.h
tests_e2e_system_worker_CFLAGS = $(test_cflags)
tests_e2e_system_worker_LDADD = libhooked.la

system_units = tests/unit/system/test_cgroup tests/unit/system/test_mappings
check_PROGRAMS += $(system_units)
tests_unit_system_test_cgroup_SOURCES = tests/unit/system/test_cgroup.c
tests_unit_system_test_cgroup_CFLAGS = $(test_cflags)
tests_unit_system_test_cgroup_LDADD = $(unit_libs)
tests_unit_system_test_mappings_SOURCES = tests/unit/system/test_mappings.c
tests_unit_system_test_mappings_CFLAGS = $(test_cflags)
tests_unit_system_test_mappings_LDADD = $(unit_libs)

system_e2e = tests/e2e/test_page_faults.py tests/e2e/test_statistics.py
TESTS += $(system_units)
if RECCTL
check_PROGRAMS += tests/e2e/system/worker
TESTS += $(system_e2e)
endif
EXTRA_DIST += $(system_e2e) tests/bench/system.py
