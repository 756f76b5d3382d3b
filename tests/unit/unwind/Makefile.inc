unwind_tests = %D%/test_walk %D%/test_walk_no_pie %D%/test_signal %D%/test_modules \
	%D%/test_symbols %D%/test_perf_map %D%/test_functions %D%/test_steps %D%/test_trails
check_PROGRAMS += $(unwind_tests)
TESTS += $(unwind_tests)

unwind_support = %D%/support.c %D%/support.h
unwind_cflags = $(test_cflags) -DPLUGIN_DIR='"$(abs_top_builddir)/%D%"'
unwind_ldflags = $(AM_LDFLAGS) -Wl,--build-id -Wl,-z,now

%C%_test_walk_SOURCES = %D%/test_walk.c $(unwind_support) %D%/frames.c %D%/frames.h
%C%_test_walk_CFLAGS = $(unwind_cflags)
%C%_test_walk_LDFLAGS = $(unwind_ldflags)
%C%_test_walk_LDADD = $(unit_libs)
EXTRA_%C%_test_walk_DEPENDENCIES = $(unwind_plugins)

# Again at a fixed address, and with gaps between the segments, which the loader reports one by one.
%C%_test_walk_no_pie_SOURCES = $(%C%_test_walk_SOURCES)
%C%_test_walk_no_pie_CFLAGS = $(unwind_cflags)
%C%_test_walk_no_pie_LDFLAGS = $(unwind_ldflags) -XCClinker -no-pie -Wl,-z,max-page-size=0x200000
%C%_test_walk_no_pie_LDADD = $(unit_libs)
EXTRA_%C%_test_walk_no_pie_DEPENDENCIES = $(unwind_plugins)

%C%_test_signal_SOURCES = %D%/test_signal.c $(unwind_support)
%C%_test_signal_CFLAGS = $(unwind_cflags)
%C%_test_signal_LDFLAGS = $(unwind_ldflags)
%C%_test_signal_LDADD = $(unit_libs)
EXTRA_%C%_test_signal_DEPENDENCIES = $(unwind_plugins)

%C%_test_steps_SOURCES = %D%/test_steps.c $(unwind_support) %D%/frames.c %D%/frames.h
%C%_test_steps_CFLAGS = $(unwind_cflags)
%C%_test_steps_LDFLAGS = $(unwind_ldflags)
%C%_test_steps_LDADD = $(unit_libs)
EXTRA_%C%_test_steps_DEPENDENCIES = $(unwind_plugins) %D%/plugin_thrower.so

%C%_test_trails_SOURCES = %D%/test_trails.c $(unwind_support)
%C%_test_trails_CFLAGS = $(unwind_cflags)
%C%_test_trails_LDFLAGS = $(unwind_ldflags)
%C%_test_trails_LDADD = $(unit_libs)

%C%_test_modules_SOURCES = %D%/test_modules.c $(unwind_support)
%C%_test_modules_CFLAGS = $(unwind_cflags)
%C%_test_modules_LDFLAGS = $(unwind_ldflags)
%C%_test_modules_LDADD = $(unit_libs)
EXTRA_%C%_test_modules_DEPENDENCIES = $(unwind_plugins)

%C%_test_symbols_SOURCES = %D%/test_symbols.c $(unwind_support)
%C%_test_symbols_CFLAGS = $(unwind_cflags)
%C%_test_symbols_LDFLAGS = $(unwind_ldflags)
%C%_test_symbols_LDADD = $(unit_libs)
EXTRA_%C%_test_symbols_DEPENDENCIES = $(unwind_plugins)

%C%_test_perf_map_SOURCES = %D%/test_perf_map.c $(unwind_support)
%C%_test_perf_map_CFLAGS = $(unwind_cflags)
%C%_test_perf_map_LDADD = $(unit_libs)

%C%_test_functions_SOURCES = %D%/test_functions.c $(unwind_support)
%C%_test_functions_CFLAGS = $(unwind_cflags)
%C%_test_functions_LDADD = $(unit_libs)
EXTRA_%C%_test_functions_DEPENDENCIES = $(unwind_plugins)

# The plugins' layout is what the tests are about, so the build's own flags stay out of them.
unwind_plugins = %D%/plugin_one.so %D%/plugin_two.so %D%/plugin_plain_one.so \
	%D%/plugin_plain_two.so %D%/plugin_lld.so
unwind_link = $(MKDIR_P) %D% && $(CC) -O2 -fomit-frame-pointer -fPIC -shared -Wl,-z,lazy \
	$(srcdir)/%D%/plugin.c -o $@
unwind_second_build = -DWORK=work_two -DFRAME=384
EXTRA_DIST += %D%/plugin.c %D%/thrower.cc
CLEANFILES += $(unwind_plugins) %D%/plugin_thrower.so

%D%/plugin_one.so: %D%/plugin.c
	$(AM_V_CCLD)$(unwind_link) -Wl,--build-id
%D%/plugin_two.so: %D%/plugin.c
	$(AM_V_CCLD)$(unwind_link) -Wl,--build-id $(unwind_second_build)
%D%/plugin_plain_one.so: %D%/plugin.c
	$(AM_V_CCLD)$(unwind_link) -Wl,--build-id=none
%D%/plugin_plain_two.so: %D%/plugin.c
	$(AM_V_CCLD)$(unwind_link) -Wl,--build-id=none $(unwind_second_build)
%D%/plugin_lld.so: %D%/plugin.c
	$(AM_V_CCLD)$(unwind_link) -Wl,--build-id -fuse-ld=lld || \
		echo "without lld, its test is skipped"
%D%/plugin_thrower.so: %D%/thrower.cc
	$(AM_V_CCLD)$(MKDIR_P) %D% && $(CXX) -O2 -fPIC -shared -Wl,--build-id \
		$(srcdir)/%D%/thrower.cc -o $@

EXTRA_PROGRAMS += %D%/bench_walk
CLEANFILES += %D%/bench_walk
%C%_bench_walk_SOURCES = %D%/bench_walk.c
%C%_bench_walk_LDADD = libcore.la
