core_sources += %D%/system.c %D%/system.h
