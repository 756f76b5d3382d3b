/* recctl/net/xml.h - as much of XML as S3's answers need.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_XML_H
#define RECCTL_XML_H

#include <stddef.h>

/* Visits each element at its end, with the text that follows the last tag. Returns 0, the first
 * negative errno that `visit` gave, or -EINVAL and says why in frec_error(). */
int xml_read(const char *data, size_t size,
	     int (*visit)(void *context, const char *element, const char *text), void *context);

#endif
