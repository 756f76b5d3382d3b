bin_PROGRAMS += recctl/recctl
recctl_recctl_SOURCES = %D%/main.c
recctl_recctl_LDADD = librecctl.la libcore.la

# Bash finds a completion by the name of its command.
dist_bashcompletion_DATA = %D%/completion/recctl

# All but main(), so that unit tests can link it.
noinst_LTLIBRARIES += librecctl.la
librecctl_la_SOURCES = \
	%D%/commands/agent.c \
	%D%/commands/command.c %D%/commands/command.h \
	%D%/commands/diff.c \
	%D%/commands/doctor.c \
	%D%/commands/dump.c \
	%D%/commands/export.c \
	%D%/commands/flags.c %D%/commands/flags.h \
	%D%/commands/index.c \
	%D%/commands/live.c %D%/commands/live.h \
	%D%/commands/print.c \
	%D%/commands/ps.c \
	%D%/commands/query.c \
	%D%/commands/run.c \
	%D%/commands/scrub.c \
	%D%/commands/set.c \
	%D%/commands/status.c \
	%D%/commands/summary.c \
	%D%/commands/view.c \
	%D%/gzip.c %D%/gzip.h \
	%D%/losses.c %D%/losses.h \
	%D%/names.c %D%/names.h \
	%D%/output/escape.c %D%/output/escape.h \
	%D%/output/fit.c %D%/output/fit.h \
	%D%/output/human.c %D%/output/human.h \
	%D%/output/put.c %D%/output/put.h \
	%D%/output/table.c %D%/output/table.h \
	%D%/output/target.c %D%/output/target.h \
	%D%/output/terminal.c %D%/output/terminal.h \
	%D%/patterns.c %D%/patterns.h \
	%D%/printing/choice.c %D%/printing/choice.h \
	%D%/printing/json.c \
	%D%/printing/printer.c %D%/printing/printer.h \
	%D%/printing/shapes.c %D%/printing/shapes.h \
	%D%/printing/text.c \
	%D%/range.c %D%/range.h \
	%D%/recording.c %D%/recording.h \
	%D%/report.c %D%/report.h \
	%D%/rewrite/encode.c %D%/rewrite/encode.h \
	%D%/rewrite/keys.c %D%/rewrite/keys.h \
	%D%/rewrite/meanings.c %D%/rewrite/meanings.h \
	%D%/rewrite/rewrite.c %D%/rewrite/rewrite.h \
	%D%/rewrite/save.c %D%/rewrite/save.h \
	%D%/rewrite/scrub.c %D%/rewrite/scrub.h \
	%D%/rewrite/types.c %D%/rewrite/types.h \
	%D%/source/objects.c %D%/source/objects.h \
	%D%/source/owner.c %D%/source/owner.h \
	%D%/source/processes.c %D%/source/processes.h \
	%D%/source/reading.c %D%/source/reading.h \
	%D%/source/scope.c %D%/source/scope.h \
	%D%/source/scratch.c %D%/source/scratch.h \
	%D%/source/shelf.c %D%/source/shelf.h \
	%D%/source/source.c %D%/source/source.h
librecctl_la_LIBADD = $(DW_LIBS) $(ZLIB_LIBS) $(PROTOBUF_LIBS) -lm

include %D%/agent/Makefile.inc
include %D%/net/Makefile.inc
include %D%/sql/Makefile.inc
include %D%/profile/Makefile.inc
include %D%/views/Makefile.inc
include %D%/export/Makefile.inc
