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
