core_sources += \
	%D%/format.c %D%/format.h \
	%D%/metadata.c %D%/metadata.h \
	%D%/writer.c %D%/writer.h

# The reader, which unlike the writer uses malloc.
core_sources += \
	%D%/constants.c \
	%D%/cursor.h \
	%D%/parsing.h \
	%D%/reader.c %D%/reader.h \
	%D%/schema.c %D%/schema.h \
	%D%/stream.c %D%/stream.h \
	%D%/strings.c \
	%D%/tree.c \
	%D%/values.c %D%/values.h

