core_sources += \
	%D%/drain/constants.c %D%/drain/constants.h %D%/drain/methods.c \
	%D%/drain/declarations.c %D%/drain/declarations.h \
	%D%/drain/drain.c %D%/drain/drain.h %D%/drain/notes.c %D%/drain/transcode.c \
	%D%/drain/functions.c %D%/drain/functions.h \
	%D%/drain/journal.c %D%/drain/journal.h \
	%D%/drain/profiles.c \
	%D%/drain/schema.c %D%/drain/schema.h \
	%D%/dump.c %D%/dump.h \
	%D%/folder.c %D%/folder.h \
	%D%/identity.c %D%/identity.h \
	%D%/index/database.c %D%/index/database.h \
	%D%/index/index.c %D%/index/index.h %D%/index/sync.c \
	%D%/index/outline.c %D%/index/outline.h \
	%D%/index/summary.c %D%/index/summary.h \
	%D%/io.c %D%/io.h \
	%D%/lz4_frame.c %D%/lz4_frame.h \
	%D%/program.c %D%/program.h \
	%D%/recover.c %D%/recover.h \
	%D%/repair.c %D%/repair.h \
	%D%/retention.c %D%/retention.h \
	%D%/salvage.c %D%/salvage.h \
	%D%/shadows.c %D%/shadows.h \
	%D%/site.c %D%/site.h \
	%D%/snapshot.c %D%/snapshot.h \
	%D%/spool.c %D%/spool.h \
	%D%/store.c %D%/store.h \
	%D%/survey.c %D%/survey.h \
	%D%/whole_file.c %D%/whole_file.h
