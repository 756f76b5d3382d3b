core_sources += \
	%D%/definition.c %D%/definition.h \
	%D%/emit.c %D%/emit.h \
	%D%/handover.c %D%/handover.h \
	%D%/live.c %D%/live.h \
	%D%/pool.c %D%/pool.h \
	%D%/registry.c %D%/registry.h \
	%D%/rules.c %D%/rules.h \
	%D%/shift.c %D%/shift.h \
	%D%/shortcuts.c \
	%D%/stack.c %D%/stack.h \
	%D%/trigger.c %D%/trigger.h \
	%D%/type.c %D%/type.h
