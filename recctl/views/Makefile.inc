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
