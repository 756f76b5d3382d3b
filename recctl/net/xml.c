/* recctl/net/xml.c - see xml.h. */
#include "recctl/net/xml.h"

#include "recctl/net/libraries.h"
#include "recctl/output/put.h"
#include "storage/error.h"

#include <errno.h>

struct reader {
	int (*visit)(void *context, const char *element, const char *text);
	void *context;
	struct fr_bytes text;
	int err;
};

static void begin_element(void *context, const char *name, const char **attributes)
{
	(void)name;
	(void)attributes;
	fr_bytes_clear(&((struct reader *)context)->text);
}

static void take_text(void *context, const char *text, int length)
{
	put_bytes(&((struct reader *)context)->text, text, (size_t)length);
}

static void end_element(void *context, const char *name)
{
	struct reader *reader = context;

	put_char(&reader->text, '\0');
	if (!reader->err)
		reader->err = reader->visit(reader->context, name, (const char *)reader->text.data);
	fr_bytes_clear(&reader->text);
}

int xml_read(const char *data, size_t size,
	     int (*visit)(void *context, const char *element, const char *text), void *context)
{
	const struct libraries *lib = libraries();
	struct reader reader = { .visit = visit, .context = context };
	XML_Parser parser = must(lib->XML_ParserCreate(NULL));

	lib->XML_SetUserData(parser, &reader);
	lib->XML_SetElementHandler(parser, begin_element, end_element);
	lib->XML_SetCharacterDataHandler(parser, take_text);
	if (lib->XML_Parse(parser, data, (int)size, true) != XML_STATUS_OK && !reader.err)
		reader.err = fr_fail(-EINVAL, "the answer is not XML, so this is no S3 server");
	lib->XML_ParserFree(parser);
	fr_bytes_free(&reader.text);
	return reader.err;
}
