# The slowest first, since they run side by side.
e2e_tests = %D%/test_faults.py %D%/test_kill.py %D%/test_storage.py %D%/test_repository.py \
	%D%/test_events.py %D%/test_crash.py %D%/test_service.py %D%/test_process.py \
	%D%/test_library.py %D%/test_sampling.py %D%/test_servers.py %D%/test_run.py \
	%D%/test_budgets.py %D%/test_harm.py %D%/test_launchers.py \
	%D%/test_walkthrough.py %D%/test_live_reading.py \
	%D%/test_page.py %D%/test_exports.py %D%/test_page_faults.py %D%/test_statistics.py \
	%D%/test_heap.py %D%/test_why.py %D%/test_views.py %D%/test_sql.py %D%/test_sql_views.py \
	%D%/test_reading.py %D%/test_writers.py %D%/test_stacks.py %D%/test_later_symbols.py \
	%D%/test_scrub.py %D%/test_agent.py %D%/test_delivery.py %D%/test_manual.py \
	%D%/test_examples.py %D%/test_compatibility.py %D%/test_layout.py \
	%D%/test_postgres.py
TESTS += $(e2e_tests)
EXTRA_DIST += $(e2e_tests) %D%/installed.py %D%/running.py %D%/soak.py %D%/support.py \
	%D%/judge/Judge.java %D%/stacks/loader.c
# Whole folders, in which make builds nothing.
EXTRA_DIST += %D%/compatibility %D%/exports %D%/outside %D%/reading %D%/sql %D%/views \
	%D%/walkthrough

# The calls that host/faults.c can make fail.
host_wraps = --wrap=open,--wrap=openat,--wrap=pwrite,--wrap=rename,--wrap=renameat,--wrap=fsync
host_more_wraps = --wrap=fdatasync,--wrap=mmap,--wrap=malloc,--wrap=calloc,--wrap=pthread_create

check_PROGRAMS += %D%/host/host
%C%_host_host_SOURCES = %D%/host/events.c %D%/host/fatal.c %D%/host/faults.c %D%/host/hooks.c \
	%D%/host/host.h %D%/host/load.c %D%/host/main.c %D%/host/process.c \
	%D%/host/profiles.c
%C%_host_host_CFLAGS = $(test_cflags)
%C%_host_host_LDFLAGS = $(AM_LDFLAGS) -export-dynamic -Wl,--build-id -Wl,-z,now \
	-Wl,$(host_wraps),$(host_more_wraps),--wrap=clock_gettime
%C%_host_host_LDADD = libhooked.la

check_LTLIBRARIES += %D%/host/plugin.la
%C%_host_plugin_la_SOURCES = %D%/host/plugin.c
%C%_host_plugin_la_CFLAGS = $(test_cflags)
%C%_host_plugin_la_LDFLAGS = $(plugin_ldflags)

check_PROGRAMS += %D%/seal
%C%_seal_LDADD = librecctl.la libcore.la

check_PROGRAMS += %D%/crash/scenes
%C%_crash_scenes_CFLAGS = $(test_cflags)
%C%_crash_scenes_LDFLAGS = $(unwind_ldflags) -Wl,--wrap=clock_gettime,--wrap=sysconf
%C%_crash_scenes_LDADD = libhooked.la

check_PROGRAMS += %D%/stacks/generator
%C%_stacks_generator_SOURCES = %D%/stacks/generator.c tests/unit/unwind/frames.c
%C%_stacks_generator_CFLAGS = $(test_cflags)
%C%_stacks_generator_LDFLAGS = $(unwind_ldflags)
%C%_stacks_generator_LDADD = libhooked.la

check_PROGRAMS += %D%/system/worker
%C%_system_worker_SOURCES = %D%/system/load.c %D%/system/paging.c %D%/system/worker.c \
	%D%/system/worker.h
%C%_system_worker_CFLAGS = $(test_cflags)
%C%_system_worker_LDADD = libhooked.la

check_DATA += %D%/judge/Judge.class
CLEANFILES += %D%/judge/Judge.class
%D%/judge/Judge.class: %D%/judge/Judge.java
	$(AM_V_GEN)javac -Xlint:all,-path $(WERROR) -cp /usr/share/java/lz4-java.jar -d %D%/judge \
		$(srcdir)/%D%/judge/Judge.java

include %D%/agent/Makefile.inc
include %D%/subject/Makefile.inc

# Too long for every change.
.PHONY: baselines check-kill check-soak check-stress e2e-programs
e2e-programs: %D%/host/host %D%/seal %D%/judge/Judge.class recctl/recctl
check-kill: e2e-programs
	$(AM_TESTS_ENVIRONMENT) KILLS=$${KILLS:-1000} SEED=$${SEED:-$$$$} $(PY_LOG_COMPILER) \
		$(srcdir)/%D%/test_kill.py -k random_moment
check-soak: e2e-programs
	$(AM_TESTS_ENVIRONMENT) $(PY_LOG_COMPILER) $(srcdir)/%D%/soak.py
check-stress: e2e-programs libflightrec-preload.la %D%/subject/subject %D%/subject/thrower \
		%D%/subject/plugin.la
	$(AM_TESTS_ENVIRONMENT) export STRESS=60 SLEEPERS=5000 COMMANDS=3000; \
		$(PY_LOG_COMPILER) $(srcdir)/%D%/test_sampling.py -k all_at_once -k sleepers && \
		$(PY_LOG_COMPILER) $(srcdir)/%D%/test_run.py -k shell_commands

baselines: e2e-programs libflightrec.la
	$(AM_TESTS_ENVIRONMENT) cd $(srcdir)/%D% && $(PY_LOG_COMPILER) -m compatibility.baselines
