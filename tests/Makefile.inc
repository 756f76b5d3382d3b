# The library again, with its named hooks compiled in. Only the files that have any are compiled
# anew; each waits for its plain object, which knows the headers.
with_hooks = $(patsubst %.c,%.lo,$(shell cd '$(srcdir)' && \
	grep -l FR_HOOK $(filter %.c,$(core_sources))))
hooked_objects = $(filter-out $(with_hooks),$(libcore_la_OBJECTS)) $(with_hooks:.lo=.hooked.lo)
%.hooked.lo: %.c %.lo
	$(AM_V_CC)$(LTCOMPILE) -DFR_HOOKS -c -o $@ $<
check_LTLIBRARIES += libhooked.la
libhooked_la_SOURCES =
libhooked_la_LIBADD = $(hooked_objects) $(core_libs)
libhooked_la_DEPENDENCIES = $(hooked_objects)

test_cflags = -std=gnu11 -pthread -DFR_HOOKS $(WARNINGS) $(SANITIZER_FLAGS) $(CMOCKA_CFLAGS)
unit_libs = libhooked.la $(CMOCKA_LIBS)
# For a plugin that tests load: libtool builds a shared object only if given an -rpath.
plugin_ldflags = $(AM_LDFLAGS) -module -shared -avoid-version -rpath /nowhere

EXTRA_DIST += %D%/report

TEST_EXTENSIONS = .py
PY_LOG_COMPILER = python3 -B
AM_TESTS_ENVIRONMENT = export BUILD_DIR='$(abs_top_builddir)' SOURCE_DIR='$(abs_top_srcdir)' \
	SANITIZER='$(SANITIZER)' CC='$(CC)' CXX='$(CXX)';

if RECCTL
include %D%/e2e/Makefile.inc
include %D%/bench/Makefile.inc
include %D%/fuzz/Makefile.inc
include %D%/release/Makefile.inc
endif
include %D%/unit/Makefile.inc

# The tests in C. Unlike "check", this builds only what they need.
check-unit:
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS TESTS='$(filter tests/unit/%,$(TESTS))' \
		check_PROGRAMS= check_LTLIBRARIES= check_DATA=
