unit_tests = %D%/test_buffers %D%/test_calibration %D%/test_lock %D%/test_lz4_frame \
	%D%/test_rate %D%/test_settings %D%/test_whole_file %D%/system/test_cgroup \
	%D%/system/test_mappings
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)

%C%_test_buffers_SOURCES = %D%/test_buffers.c %D%/unit.h
%C%_test_buffers_CFLAGS = $(test_cflags)
%C%_test_buffers_LDADD = $(unit_libs)

%C%_test_calibration_SOURCES = %D%/test_calibration.c %D%/unit.h
%C%_test_calibration_CFLAGS = $(test_cflags)
%C%_test_calibration_LDADD = $(unit_libs)

%C%_test_lock_SOURCES = %D%/test_lock.c %D%/unit.h
%C%_test_lock_CFLAGS = $(test_cflags)
%C%_test_lock_LDADD = $(unit_libs)

%C%_test_lz4_frame_SOURCES = %D%/test_lz4_frame.c %D%/unit.h
%C%_test_lz4_frame_CFLAGS = $(test_cflags)
%C%_test_lz4_frame_LDADD = $(unit_libs)

%C%_test_rate_SOURCES = %D%/test_rate.c %D%/unit.h
%C%_test_rate_CFLAGS = $(test_cflags)
%C%_test_rate_LDADD = $(unit_libs)

%C%_test_settings_SOURCES = %D%/test_settings.c %D%/unit.h
%C%_test_settings_CFLAGS = $(test_cflags)
%C%_test_settings_LDADD = $(unit_libs)

%C%_test_whole_file_CFLAGS = $(test_cflags)
%C%_test_whole_file_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=open,--wrap=fstatat,--wrap=linkat
%C%_test_whole_file_LDADD = $(unit_libs)

%C%_system_test_cgroup_CFLAGS = $(test_cflags)
%C%_system_test_cgroup_LDADD = $(unit_libs)

%C%_system_test_mappings_CFLAGS = $(test_cflags)
%C%_system_test_mappings_LDADD = $(unit_libs)

include %D%/unwind/Makefile.inc
include %D%/jfr/Makefile.inc
