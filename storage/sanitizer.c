/* storage/sanitizer.c - see sanitizer.h. */
#include "storage/sanitizer.h"

/* Each covers reads too. */
extern void AnnotateIgnoreWritesBegin(const char *file, int line) __attribute__((weak));
extern void AnnotateIgnoreWritesEnd(const char *file, int line) __attribute__((weak));

void fr_sanitizer_overlook(bool on)
{
	if (fr_host_has_tsan() && AnnotateIgnoreWritesBegin)
		(on ? AnnotateIgnoreWritesBegin : AnnotateIgnoreWritesEnd)(NULL, 0);
}

void fr_copy_overlooked(void *to, const void *from, size_t size)
{
	fr_sanitizer_overlook(true);
	memcpy(to, from, size);
	fr_sanitizer_overlook(false);
}
