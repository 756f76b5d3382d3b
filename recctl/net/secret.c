/* recctl/net/secret.c - see secret.h. */
#include "recctl/net/secret.h"

#include "storage/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Returns the length, which is one too many for a text that does not fit, or a negative errno. */
static int read_file(const char *path, struct secret *secret)
{
	FILE *file = fopen(path, "re");
	int length;

	if (!file)
		return -errno;
	length = (int)fread(secret->text, 1, sizeof(secret->text), file);
	if (ferror(file))
		length = -errno;
	fclose(file);
	return length;
}

static int tidy(const char *name, struct secret *secret, size_t length)
{
	const char *start = secret->text, *end = start + length;

	if (length >= strlen(BYTE_ORDER_MARK) &&
	    !memcmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		start += strlen(BYTE_ORDER_MARK);
	while (start < end && *start && strchr(BLANKS, *start))
		start++;
	while (start < end && end[-1] && strchr(BLANKS, end[-1]))
		end--;
	/* It goes into a header. */
	for (const char *at = start; at < end; at++)
		if ((unsigned char)*at < ' ' || *at == 0x7f)
			return fr_fail(-EINVAL, "%s must be one line of UTF-8 text", name);
	memmove(secret->text, start, (size_t)(end - start));
	secret->text[end - start] = '\0';
	return 0;
}

int secret_read(const char *name, struct secret *secret)
{
	const char *value = getenv(name), *path;
	char file_variable[64];
	int length;

	snprintf(file_variable, sizeof(file_variable), "%s_FILE", name);
	path = getenv(file_variable);
	if (!path || !*path) {
		length = snprintf(secret->text, sizeof(secret->text), "%s", value ? value : "");
	} else if (value && *value) {
		return fr_fail(-EINVAL, "both %s and %s are set", name, file_variable);
	} else {
		/* The path is not shown: it may be the secret, in the wrong variable. */
		length = read_file(path, secret);
		if (length < 0)
			return fr_fail(-EINVAL, "cannot read the file that %s names: %s",
				       file_variable, strerror(-length));
	}
	if (length > SECRET_MAX)
		return fr_fail(-EINVAL, "%s is longer than %d bytes", name, SECRET_MAX);
	return tidy(name, secret, (size_t)length);
}

void secret_hide(char *text, const char *secret)
{
	size_t length = secret ? strlen(secret) : 0;

	for (char *at = text; length && (at = strstr(at, secret)); at += length)
		memset(at, '*', length);
}
