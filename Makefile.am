ACLOCAL_AMFLAGS = -I m4

# Of configure's definitions only this one is used, and libtool takes its time over each argument.
DEFS = -DPACKAGE_VERSION='"$(PACKAGE_VERSION)"'
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/include $(SQLITE_CFLAGS) $(LZ4_CFLAGS) \
	$(XXHASH_CFLAGS) $(DW_CFLAGS) $(ZLIB_CFLAGS) $(PROTOBUF_CFLAGS) $(CURL_CFLAGS) \
	$(EXPAT_CFLAGS) $(CRYPTO_CFLAGS) -DBIN_TO_LIB='"$(BIN_TO_LIB)"'
WARNINGS = -Wall -Wextra -Wshadow $(WERROR)
# -fno-plt binds every call at load, so that a signal handler never enters the lazy resolver.
# In the baseline's vectors, which cannot multiply, xxHash runs at less than half its speed.
AM_CFLAGS = -std=gnu11 -pthread -fvisibility=hidden -fno-semantic-interposition -fno-plt \
	-fasynchronous-unwind-tables -fno-tree-vectorize \
	$(WARNINGS) -Wconversion -Wmissing-prototypes $(SANITIZER_FLAGS)
AM_LDFLAGS = -pthread $(SANITIZER_FLAGS)
# The static library takes the shared one's objects, or libtool would compile each file twice.
AM_LIBTOOLFLAGS = $(if $(filter %.lo,$@),--tag=disable-static)
core_libs = $(SQLITE_LIBS) $(LZ4_LIBS) $(DEMANGLE_LIBS) -lm

# Each folder's fragment adds to these. BUILT_SOURCES is left out on purpose: with it, "all" starts
# a second make, which races with the first over any other goal.
core_sources =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
check_DATA =
EXTRA_PROGRAMS =
TESTS =
CLEANFILES =
pkglib_LTLIBRARIES =
EXTRA_DIST = LICENSE quickstart debian/changelog debian/clean debian/control debian/copyright \
	debian/rules debian/source/format debian/libflightrec0.install \
	debian/libflightrec-dev.install debian/flightrec.install debian/not-installed

include_HEADERS = include/flightrec.h
pkgconfig_DATA = flightrec.pc

# Uninstalled, with internals visible: recctl links the part that it uses.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES = $(core_sources)
libcore_la_LIBADD = $(core_libs)

# nodelete: signal handlers and thread destructors must outlive a dlclose.
lib_LTLIBRARIES = libflightrec.la
libflightrec_la_SOURCES =
libflightrec_la_LIBADD = libcore.la
libflightrec_la_LDFLAGS = $(AM_LDFLAGS) -version-info $(ABI_VERSION) \
	-Wl,--version-script=libflightrec.map -Wl,-z,now -Wl,-z,nodelete
EXTRA_libflightrec_la_DEPENDENCIES = libflightrec.map

include storage/Makefile.inc
include checkpoint/Makefile.inc
include checkpoint/unwind/Makefile.inc
include repository/Makefile.inc
include repository/jfr/Makefile.inc
include profiler/Makefile.inc
include recorder/Makefile.inc
include preload/Makefile.inc
if RECCTL
include recctl/Makefile.inc
endif
include doc/Makefile.inc
include tests/Makefile.inc

if !RECCTL
dist-hook:
	@echo "a tarball from this build would lack files: configure without --disable-recctl" >&2
	@false
endif
