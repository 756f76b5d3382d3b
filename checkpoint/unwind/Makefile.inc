core_sources += \
	%D%/aliases.c %D%/aliases.h \
	%D%/arch.c %D%/arch.h \
	%D%/build_id.c %D%/build_id.h \
	%D%/cfi.c %D%/cfi.h \
	%D%/cursor.h \
	%D%/debug_file.c %D%/debug_file.h \
	%D%/demangle.c %D%/demangle.h \
	%D%/eh_frame.c %D%/eh_frame.h \
	%D%/elf_file.c %D%/elf_file.h \
	%D%/expression.c %D%/expression.h \
	%D%/file.c %D%/file.h \
	%D%/image.c %D%/image.h \
	%D%/loaded.c \
	%D%/locate.c \
	%D%/modules.c %D%/modules.h \
	%D%/perf_map.c %D%/perf_map.h \
	%D%/ranges.c %D%/ranges.h \
	%D%/readable.c %D%/readable.h \
	%D%/rules.c %D%/rules.h \
	%D%/step.c %D%/step.h \
	%D%/symbols.c %D%/symbols.h \
	%D%/trail.h \
	%D%/unwind.c %D%/unwind.h
