/* recctl/views/runtime.c - see runtime.h.
 *
 * The lists name what is known. A guess such as *alloc* would hide the program's own functions.
 */
#include "recctl/views/runtime.h"

#include "recctl/patterns.h"

#include <stdio.h>
#include <string.h>

/* clang-format off */
static const char *const entry_modules[] = {
	"libflightrec*.so*", "libjemalloc*", "libtcmalloc*", "libmimalloc*", "libasyncProfiler*",
	NULL,
};

static const char *const entries[] = {
	"malloc", "calloc", "realloc", "reallocarray", "memalign", "posix_memalign",
	"aligned_alloc", "valloc", "pvalloc", "[mr]allocx", "__libc_*alloc", "je_*alloc*",
	"tc_*alloc*", "tc_new*", "operator new*", "__rust_*alloc*", "__rdl_*alloc*", "__rg_*alloc*",
	"__rustc::__r*alloc*", "frec_*", "pthread_mutex_*lock", "pthread_rwlock_*lock",
	"*.Unsafe.park", NULL,
};

static const char *const runtime_modules[] = {
	"libc.so*", "libc-2.*", "libm.so*", "libpthread*", "ld-linux*", "libstdc++*", "libc++*",
	"libgcc_s*", "*vdso*", NULL,
};

static const char *const runtime[] = {
	/* C++, Rust and Java */
	"std::*", "__gnu_cxx::*", "__gthread_*", "alloc::*", "core::*", "hashbrown::*", "<std::*",
	"<alloc::*", "<core::*", "<T as alloc::*", "java.util.concurrent.locks.*",
	/* C, when it is linked statically, and GNU's habit */
	"_start", "strdup", "strndup", "x[mc]alloc", "xrealloc", "xzalloc", "xstrdup", "xstrndup",
	/* Redis, nginx, GLib, CPython, OpenSSL, SQLite */
	"z[mc]alloc", "zrealloc", "z[mc]alloc_*", "zrealloc_*", "ztry*alloc*", "zstrdup",
	"_sds*", "sdsnew*", "sdsdup",
	"ngx_alloc", "ngx_calloc", "ngx_memalign", "ngx_p*alloc*",
	"g_malloc*", "g_realloc*", "g_try_*alloc*", "g_strdup", "g_slice_alloc*",
	"PyMem_*alloc", "_PyMem_*alloc", "PyObject_*alloc", "_PyObject_*alloc",
	"CRYPTO_*alloc", "sqlite3_*alloc*", "sqlite3*Malloc*", "sqlite3*Realloc*", NULL,
};

/* Where distributions put libraries. A program's own modules have a folder of their own. */
static const char *const library_dirs[] = {
	"/lib", "/lib64", "/lib/*-linux-gnu", "/usr/lib", "/usr/lib64", "/usr/lib/*-linux-gnu", NULL,
};

static const char *const java_library[] = { "java.*", "javax.*", "jdk.*", "sun.*", NULL };
/* clang-format on */

static bool is_library(const struct stack_frame *frame)
{
	const char *path = frame->module ? frame->module->path : "", *slash = strrchr(path, '/');
	char dir[64];

	if (!slash)
		return frame->java && is_among(frame->function, java_library);
	snprintf(dir, sizeof(dir), "%.*s", (int)(slash - path), path);
	return is_among(dir, library_dirs);
}

enum layer layer_of(const struct stack_frame *frame)
{
	const char *module = frame->module ? frame->module->name : "";

	if (frame->kind == FRAME_TYPE || is_among(module, entry_modules) ||
	    is_among(frame->function, entries))
		return LAYER_ENTRY;
	if (frame->kind == FRAME_KERNEL || is_among(module, runtime_modules) ||
	    is_among(frame->function, runtime))
		return LAYER_RUNTIME;
	return is_library(frame) ? LAYER_LIBRARY : LAYER_PROGRAM;
}
