EXTRA_PROGRAMS += %D%/bench
CLEANFILES += %D%/bench
%C%_bench_SOURCES = %D%/bench.h %D%/disabled.c %D%/main.c %D%/pipeline.c
%C%_bench_CFLAGS = -std=gnu11 -pthread $(WARNINGS)
%C%_bench_LDFLAGS = $(AM_LDFLAGS) -no-install
%C%_bench_LDADD = libflightrec.la

EXTRA_PROGRAMS += %D%/costs
CLEANFILES += %D%/costs
%C%_costs_SOURCES = %D%/costs.c
%C%_costs_CFLAGS = -std=gnu11 -pthread $(WARNINGS)

EXTRA_PROGRAMS += %D%/requests
CLEANFILES += %D%/requests
%C%_requests_CFLAGS = $(%C%_bench_CFLAGS)
%C%_requests_LDFLAGS = $(%C%_bench_LDFLAGS)
%C%_requests_LDADD = libflightrec.la -lm

# One program twice: linked, and with no trace of flightrec.
EXTRA_PROGRAMS += %D%/forker %D%/bare-forker
CLEANFILES += %D%/forker %D%/bare-forker
%C%_forker_CFLAGS = $(%C%_bench_CFLAGS)
%C%_forker_LDFLAGS = $(%C%_bench_LDFLAGS)
%C%_forker_LDADD = libflightrec.la
%C%_bare_forker_SOURCES = %D%/forker.c
%C%_bare_forker_CFLAGS = $(%C%_bench_CFLAGS) -DFREC_DISABLE

EXTRA_DIST += %D%/fleet.py %D%/footprint.py %D%/page.py %D%/profilers.py %D%/reading.py \
	%D%/system.py

# compare.py builds the peers' subjects itself, where they are installed.
EXTRA_PROGRAMS += %D%/peers/subject
CLEANFILES += %D%/peers/subject
%C%_peers_subject_SOURCES = %D%/peers/flightrec.c %D%/peers/subject.c %D%/peers/subject.h
%C%_peers_subject_CFLAGS = $(%C%_bench_CFLAGS)
%C%_peers_subject_LDFLAGS = $(%C%_bench_LDFLAGS)
%C%_peers_subject_LDADD = libflightrec.la
EXTRA_DIST += %D%/peers/Subject.java %D%/peers/compare.py %D%/peers/lttng.c %D%/peers/lttng.h \
	%D%/peers/lttng.sh %D%/peers/recorders.py

# BENCH names some of these.
bench_peers = emit tail cost sustained level
bench_own = idle disabled dump frozen threads scale
bench_scripts = profilers footprint system reading page fleet
bench_chosen = $(filter $(or $(BENCH),%),$(1))
.PHONY: bench
bench: %D%/bench %D%/costs %D%/peers/subject recctl/recctl libflightrec-preload.la
	$(if $(call bench_chosen,$(bench_peers)),CC='$(CC)' python3 -B \
		$(srcdir)/%D%/peers/compare.py '$(abs_top_builddir)' \
		$(filter $(bench_peers),$(BENCH)))
	$(if $(call bench_chosen,$(bench_own)), \
		%D%/bench recctl/recctl '$(abs_top_builddir)' $(BENCH))
	for script in $(call bench_chosen,$(bench_scripts)); do \
		CC='$(CC)' python3 -B $(srcdir)/%D%/$$script.py '$(abs_top_builddir)' || exit; \
	done
