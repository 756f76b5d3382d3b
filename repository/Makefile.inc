core_sources += \
	%D%/drain/constants.c %D%/drain/constants.h %D%/drain/methods.c \
	%D%/drain/drain.c %D%/drain/drain.h %D%/drain/notes.c %D%/drain/transcode.c \
	%D%/drain/journal.c %D%/drain/journal.h \
	%D%/drain/schema.c %D%/drain/schema.h \
	%D%/folder.c %D%/folder.h \
	%D%/identity.c %D%/identity.h \
	%D%/io.c %D%/io.h
