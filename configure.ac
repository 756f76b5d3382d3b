AC_PREREQ([2.69])
AC_INIT([flightrec], [0.1.0])
AC_CONFIG_SRCDIR([include/flightrec.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

# Libtool's current:revision:age follows the ABI, not the release number.
AC_SUBST([ABI_VERSION], [0:0:0])

AS_IF([test -z "$CC" && ! { command -v gcc || command -v cc || command -v clang; } >/dev/null],
	[AC_MSG_ERROR([there is no C compiler; install: build-essential])])
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([pic-only])
m4_ifndef([PKG_INSTALLDIR], [m4_fatal([pkg-config is missing; install: pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing; install: pkg-config])])
PKG_INSTALLDIR

AS_CASE([$host], [x86_64-*-linux-gnu | aarch64-*-linux-gnu], [],
	[AC_MSG_ERROR([flightrec runs on Linux with glibc, on x86-64 and AArch64])])
AC_CHECK_FUNC([_dl_find_object], [], [AC_MSG_ERROR([flightrec needs glibc 2.35 or later])])

# All that is missing is named at once, by its package in Debian and Ubuntu.
missing_for_library= missing_for_recctl=
AC_DEFUN([MISSING], [AS_VAR_APPEND([missing_for_$part], [" $1"])])
AC_DEFUN([NEED], [PKG_CHECK_MODULES([$1], [$2], [], [MISSING([$3])])])

part=library
NEED([SQLITE], [sqlite3 >= 3.31], [libsqlite3-dev])
NEED([LZ4], [liblz4 >= 1.9], [liblz4-dev])
NEED([XXHASH], [libxxhash >= 0.8], [libxxhash-dev])
AC_CHECK_LIB([iberty], [rust_demangle_callback], [AC_SUBST([DEMANGLE_LIBS], [-liberty])],
	[MISSING([libiberty-dev])])

part=recctl
AC_ARG_ENABLE([recctl],
	[AS_HELP_STRING([--disable-recctl], [build only the libraries, which need fewer packages])])
AM_CONDITIONAL([RECCTL], [test "$enable_recctl" != no])
AS_IF([test "$enable_recctl" != no], [
	NEED([DW], [libdw libelf], [libdw-dev])
	NEED([ZLIB], [zlib], [zlib1g-dev])
	# Only their headers: recctl loads these three when it first needs them.
	NEED([CURL], [libcurl >= 7.75], [libcurl4-openssl-dev])
	NEED([EXPAT], [expat], [libexpat1-dev])
	NEED([CRYPTO], [libcrypto >= 3], [libssl-dev])
	NEED([PROTOBUF], [libprotobuf-c], [libprotobuf-c-dev])
	AC_CHECK_PROG([PROTOC_C], [protoc-c], [protoc-c])
	AS_IF([test -z "$PROTOC_C"], [MISSING([protobuf-c-compiler])])
])

AS_IF([test -n "$missing_for_recctl"],
	[AC_MSG_WARN([--disable-recctl builds the libraries without:$missing_for_recctl])])
AS_IF([test -n "$missing_for_library$missing_for_recctl"],
	[AC_MSG_ERROR([missing or too old; install:$missing_for_library$missing_for_recctl])])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [],
	[AC_MSG_WARN([cmocka is missing: install libcmocka-dev to run the tests])])

# The manual page of recctl is made by running it.
AM_CONDITIONAL([NATIVE], [test "$cross_compiling" = no])

# Below the prefix, where systemd and bash look for them, whatever libdir is.
AC_SUBST([systemdsystemunitdir], ['${prefix}/lib/systemd/system'])
AC_SUBST([bashcompletiondir], ['${datadir}/bash-completion/completions'])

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

AC_CONFIG_FILES([Makefile flightrec.pc libflightrec.map])
AC_OUTPUT
