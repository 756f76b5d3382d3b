/* recctl/names.c - see names.h. */
#include "recctl/names.h"

#include "recctl/output/put.h"
#include "storage/hash.h"

struct fr_jfr_string names_text(const struct names *names, size_t number)
{
	const size_t *ends = (const size_t *)names->ends.data;
	size_t start = number ? ends[number - 1] : 0, length = ends[number] - start;

	return (struct fr_jfr_string){ length ? (const char *)names->text.data + start : "",
				       length };
}

size_t names_number(struct names *names, const void *bytes, size_t length)
{
	for (uint64_t hash = fr_hash(bytes, length) | 1;; hash += 2) {
		uint64_t *entry = must(fr_map_at(&names->numbers, hash));
		struct fr_jfr_string known;

		if (!*entry) {
			put_bytes(&names->text, bytes, length);
			put_bytes(&names->ends, &names->text.size, sizeof(names->text.size));
			*entry = ++names->count;
		}
		known = names_text(names, *entry - 1);
		if (known.length == length && (!length || !memcmp(known.bytes, bytes, length)))
			return *entry - 1;
	}
}

void names_free(struct names *names)
{
	fr_map_free(&names->numbers);
	fr_bytes_free(&names->text);
	fr_bytes_free(&names->ends);
	names->count = 0;
}

void *element_at(struct fr_bytes *array, size_t number, size_t size)
{
	size_t needed = (number + 1) * size;

	if (array->size < needed) {
		memset(must(fr_bytes_room(array, needed - array->size)), 0, needed - array->size);
		array->size = needed;
	}
	return array->data + number * size;
}
