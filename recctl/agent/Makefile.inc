librecctl_la_SOURCES += \
	%D%/block.c %D%/block.h \
	%D%/bucket.c \
	%D%/carrier.h \
	%D%/courier.c \
	%D%/files.c %D%/files.h \
	%D%/harvest.c %D%/harvest.h \
	%D%/journal.c %D%/journal.h \
	%D%/ledger.c %D%/ledger.h \
	%D%/outbox.c %D%/outbox.h \
	%D%/places.c %D%/places.h \
	%D%/plan.h \
	%D%/progress.c %D%/progress.h \
	%D%/pyroscope.c %D%/pyroscope.h \
	%D%/round.c %D%/round.h \
	%D%/rows.c %D%/rows.h \
	%D%/schema.c %D%/schema.h \
	%D%/server_settings.c %D%/server_settings.h \
	%D%/spelling.h \
	%D%/sums.c %D%/sums.h \
	%D%/supervisor.c \
	%D%/throttler.c %D%/throttler.h \
	%D%/waiting.c %D%/waiting.h \
	%D%/warehouse.c \
	%D%/worker.c

systemdsystemunit_DATA = %D%/flightrec-agent.service
EXTRA_DIST += %D%/flightrec-agent.service.in
CLEANFILES += %D%/flightrec-agent.service
%D%/flightrec-agent.service: %D%/flightrec-agent.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed 's|@bindir[@]|$(bindir)|' $< >$@
