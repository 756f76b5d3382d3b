jfr_builder = %D%/builder.c %D%/builder.h
jfr_sample = $(jfr_builder) %D%/sample.c %D%/sample.h

jfr_checks = %D%/checks.c %D%/checks.h

check_PROGRAMS += %D%/test_reader
TESTS += %D%/test_reader
if RECCTL
check_PROGRAMS += %D%/test_damage %D%/test_habits %D%/test_recctl %D%/make_sample
TESTS += %D%/test_damage %D%/test_habits %D%/test_recctl
endif

%C%_test_reader_SOURCES = %D%/test_reader.c $(jfr_builder)
%C%_test_reader_CFLAGS = $(test_cflags)
%C%_test_reader_LDADD = $(unit_libs)

%C%_test_damage_SOURCES = %D%/test_damage.c $(jfr_sample) $(jfr_checks)
%C%_test_damage_CFLAGS = $(test_cflags)
%C%_test_damage_LDADD = librecctl.la $(unit_libs)

%C%_test_habits_SOURCES = %D%/test_habits.c $(jfr_builder)
%C%_test_habits_CFLAGS = $(test_cflags)
%C%_test_habits_LDADD = librecctl.la $(unit_libs)

%C%_test_recctl_SOURCES = %D%/test_recctl.c
%C%_test_recctl_CFLAGS = $(test_cflags)
%C%_test_recctl_LDADD = librecctl.la $(unit_libs)

%C%_make_sample_SOURCES = %D%/make_sample.c $(jfr_sample)
%C%_make_sample_CFLAGS = $(test_cflags)
%C%_make_sample_LDADD = libcore.la
