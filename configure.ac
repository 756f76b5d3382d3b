AC_PREREQ([2.69])
AC_INIT([flightrec], [0.1.0])
AC_CONFIG_SRCDIR([include/flightrec.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

# Libtool's current:revision:age follows the ABI, not the release number.
AC_SUBST([ABI_VERSION], [0:0:0])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([pic-only])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AS_CASE([$host], [x86_64-*-linux-gnu | aarch64-*-linux-gnu], [],
	[AC_MSG_ERROR([flightrec runs on Linux with glibc, on x86-64 and AArch64])])
AC_CHECK_FUNC([_dl_find_object], [], [AC_MSG_ERROR([flightrec needs glibc 2.35 or later])])

PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.31], [],
	[AC_MSG_ERROR([SQLite is missing: install libsqlite3-dev])])
PKG_CHECK_MODULES([LZ4], [liblz4 >= 1.9], [],
	[AC_MSG_ERROR([LZ4 is missing: install liblz4-dev])])
AC_CHECK_LIB([iberty], [rust_demangle_callback], [AC_SUBST([DEMANGLE_LIBS], [-liberty])],
	[AC_MSG_ERROR([the demangler is missing: install libiberty-dev])])
PKG_CHECK_MODULES([DW], [libdw libelf], [], [AC_MSG_ERROR([libdw is missing: install libdw-dev])])
PKG_CHECK_MODULES([ZLIB], [zlib], [], [AC_MSG_ERROR([zlib is missing: install zlib1g-dev])])
PKG_CHECK_MODULES([PROTOBUF], [libprotobuf-c], [],
	[AC_MSG_ERROR([protobuf-c is missing: install libprotobuf-c-dev])])
AC_CHECK_PROG([PROTOC_C], [protoc-c], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is missing: install protobuf-c-compiler])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [],
	[AC_MSG_WARN([cmocka is missing: install libcmocka-dev to run the tests])])

# recctl finds the preload library from its own place, so that an installation can be moved.
expand() (
	test "$prefix" = NONE && prefix=$ac_default_prefix
	test "$exec_prefix" = NONE && exec_prefix=$prefix
	eval eval echo "$[]1"
)
AC_SUBST([BIN_TO_LIB], [$(realpath -ms --relative-to="$(expand "$bindir")" "$(expand "$libdir")")])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_WITH([sanitizer],
	[AS_HELP_STRING([--with-sanitizer=LIST], [build with -fsanitize=LIST, for the tests])],
	[AC_SUBST([SANITIZER], [$withval])
	 AC_SUBST([SANITIZER_FLAGS], ["-fsanitize=$withval -fno-sanitize-recover=all"])])

AC_CONFIG_FILES([Makefile flightrec.pc])
AC_OUTPUT
