librecctl_la_SOURCES += \
	%D%/debug.c %D%/debug.h \
	%D%/decode.c %D%/decode.h \
	%D%/frame.h \
	%D%/frames.c %D%/frames.h \
	%D%/locate.c %D%/locate.h \
	%D%/naming.c %D%/naming.h \
	%D%/profile.c %D%/profile.h \
	%D%/stacks.c %D%/stacks.h \
	%D%/style.c %D%/style.h
