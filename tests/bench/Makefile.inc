EXTRA_PROGRAMS += %D%/bench
CLEANFILES += %D%/bench
%C%_bench_SOURCES = %D%/bench.h %D%/emit.c %D%/main.c %D%/pipeline.c
%C%_bench_CFLAGS = -std=gnu11 -pthread $(WARNINGS)
%C%_bench_LDFLAGS = $(AM_LDFLAGS) -no-install
%C%_bench_LDADD = libflightrec.la

# BENCH names some of: idle emit disabled stack sustained dump frozen threads scale
.PHONY: bench
bench: %D%/bench recctl/recctl
	%D%/bench recctl/recctl '$(abs_top_builddir)' $(BENCH)
