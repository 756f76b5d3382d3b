/* recctl/net/libraries.h - libcurl, Expat and OpenSSL's libcrypto, loaded when they are first
 * needed.
 *
 * Linked, libcurl and the thirty libraries behind it would more than double what `recctl run` adds
 * to a service's start.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_LIBRARIES_H
#define RECCTL_LIBRARIES_H

#include <curl/curl.h>
#include <expat.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdbool.h>

/* clang-format off */
#define CURL_FUNCTIONS(F) \
	F(curl_easy_cleanup) F(curl_easy_escape) F(curl_easy_getinfo) F(curl_easy_init) \
	F(curl_easy_setopt) F(curl_easy_strerror) F(curl_free) \
	F(curl_multi_add_handle) F(curl_multi_info_read) F(curl_multi_init) F(curl_multi_perform) \
	F(curl_multi_poll) F(curl_multi_remove_handle) F(curl_slist_append) F(curl_slist_free_all) \
	F(curl_url) F(curl_url_cleanup) F(curl_url_get) F(curl_url_set)

#define EXPAT_FUNCTIONS(F) \
	F(XML_Parse) F(XML_ParserCreate) F(XML_ParserFree) F(XML_SetCharacterDataHandler) \
	F(XML_SetElementHandler) F(XML_SetUserData)

#define CRYPTO_FUNCTIONS(F) \
	F(EVP_DigestFinal_ex) F(EVP_DigestInit_ex) F(EVP_DigestUpdate) F(EVP_EncodeBlock) \
	F(EVP_MD_CTX_free) F(EVP_MD_CTX_new) F(EVP_MD_fetch) F(EVP_MD_free) F(EVP_sha256) F(HMAC) \
	F(SHA256)
/* clang-format on */

/* These would rewrite our members of the same names. */
#undef curl_easy_getinfo
#undef curl_easy_setopt

#define DECLARE_POINTER(name) __typeof__(name) *(name);

struct libraries {
	CURL_FUNCTIONS(DECLARE_POINTER)
	EXPAT_FUNCTIONS(DECLARE_POINTER)
	CRYPTO_FUNCTIONS(DECLARE_POINTER)
};

/* These return 0, or -ENOPKG and say which package is missing in frec_error(). */
int libraries_load(void);
int libraries_load_crypto(void);

/* Once they have succeeded. */
const struct libraries *libraries(void);

#endif
