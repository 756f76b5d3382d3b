/* recctl/net/libraries.c - see libraries.h. */
#include "recctl/net/libraries.h"

#include "storage/error.h"

#include <dlfcn.h>
#include <errno.h>

#define CRYPTO_VERSION OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)

static struct libraries all;

#define FIND(name) found = found && (all.name = (__typeof__(name) *)dlsym(library, #name));

static int fail(const char *package)
{
	return fr_fail(-ENOPKG, "reaching a server needs the package %s: %s", package, dlerror());
}

int libraries_load(void)
{
	static bool found;
	void *library;

	if (found)
		return 0;
	found = (library = dlopen("libcurl.so.4", RTLD_LAZY));
	CURL_FUNCTIONS(FIND)
	if (!found)
		return fail("libcurl4");
	found = (library = dlopen("libexpat.so.1", RTLD_LAZY));
	EXPAT_FUNCTIONS(FIND)
	return found ? 0 : fail("libexpat1");
}

int libraries_load_crypto(void)
{
	void *library = dlopen("libcrypto.so." CRYPTO_VERSION, RTLD_LAZY);
	bool found = library;

	CRYPTO_FUNCTIONS(FIND)
	return found ? 0 : fail("libssl" CRYPTO_VERSION);
}

const struct libraries *libraries(void)
{
	return &all;
}
