core_sources += \
	%D%/format.c %D%/format.h \
	%D%/metadata.c %D%/metadata.h \
	%D%/writer.c %D%/writer.h
