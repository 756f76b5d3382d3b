librecctl_la_SOURCES += \
	%D%/tables.c %D%/tables.h
