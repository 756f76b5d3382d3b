# The library again, with its named hooks compiled in.
check_LTLIBRARIES += libhooked.la
libhooked_la_SOURCES = $(core_sources)
libhooked_la_CPPFLAGS = $(AM_CPPFLAGS) -DFR_HOOKS
libhooked_la_LIBADD = $(core_libs)

test_cflags = -std=gnu11 -pthread -DFR_HOOKS $(WARNINGS) $(SANITIZER_FLAGS) $(CMOCKA_CFLAGS)
unit_libs = libhooked.la $(CMOCKA_LIBS)
# For a plugin that tests load: libtool builds a shared object only if given an -rpath.
plugin_ldflags = $(AM_LDFLAGS) -module -shared -avoid-version -rpath /nowhere

EXTRA_DIST += %D%/report

TEST_EXTENSIONS = .py
PY_LOG_COMPILER = python3 -B
AM_TESTS_ENVIRONMENT = export BUILD_DIR='$(abs_top_builddir)' SOURCE_DIR='$(abs_top_srcdir)' \
	SANITIZER='$(SANITIZER)' CC='$(CC)' CXX='$(CXX)';

include %D%/unit/unwind/Makefile.inc
include %D%/unit/jfr/Makefile.inc
include %D%/unit/Makefile.inc
if RECCTL
include %D%/e2e/Makefile.inc
include %D%/bench/Makefile.inc
include %D%/fuzz/Makefile.inc
include %D%/release/Makefile.inc
endif

# The tests in C. Unlike "check", this builds only what they need.
.PHONY: check-unit
check-unit:
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS TESTS='$(filter tests/unit/%,$(TESTS))'
