EXTRA_PROGRAMS += %D%/bench
CLEANFILES += %D%/bench
%C%_bench_SOURCES = %D%/bench.h %D%/emit.c %D%/main.c %D%/pipeline.c
%C%_bench_CFLAGS = -std=gnu11 -pthread $(WARNINGS)
%C%_bench_LDFLAGS = $(AM_LDFLAGS) -no-install
%C%_bench_LDADD = libflightrec.la

EXTRA_PROGRAMS += %D%/costs
CLEANFILES += %D%/costs
%C%_costs_SOURCES = %D%/costs.c
%C%_costs_CFLAGS = -std=gnu11 -pthread $(WARNINGS)
EXTRA_DIST += %D%/profilers.py

# BENCH names some of these, or of: idle emit disabled stack sustained dump frozen threads scale
bench_scripts = profilers system reading page
.PHONY: bench
bench: %D%/bench %D%/costs recctl/recctl libflightrec-preload.la
	$(if $(BENCH),$(if $(filter-out $(bench_scripts),$(BENCH)),,:)) \
		%D%/bench recctl/recctl '$(abs_top_builddir)' $(BENCH)
	for script in $(filter $(bench_scripts),$(or $(BENCH),$(bench_scripts))); do \
		CC='$(CC)' python3 -B $(srcdir)/%D%/$$script.py '$(abs_top_builddir)' || exit; \
	done
