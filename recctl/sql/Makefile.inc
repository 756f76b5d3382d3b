librecctl_la_SOURCES += \
	recctl/output/terminal.c recctl/output/terminal.h \
	%D%/tables.c %D%/tables.h \
	%D%/views.c %D%/views.h
