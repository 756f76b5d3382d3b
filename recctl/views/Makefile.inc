librecctl_la_SOURCES += \
	%D%/faults.c \
	%D%/functions.c %D%/functions.h \
	%D%/heap.c \
	%D%/hot.c \
	%D%/locks.c \
	%D%/runtime.c %D%/runtime.h \
	%D%/sheet.c %D%/sheet.h \
	%D%/sites.c %D%/sites.h \
	%D%/view.c %D%/view.h
