core_sources += \
	%D%/error.c %D%/error.h \
	%D%/hash.h \
	%D%/hook.h \
	%D%/map.c %D%/map.h \
	%D%/memory.c %D%/memory.h \
	%D%/text.c %D%/text.h \
	%D%/units.c %D%/units.h
