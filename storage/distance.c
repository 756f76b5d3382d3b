/* storage/distance.c - see distance.h. */
#include "storage/distance.h"

#include "storage/memory.h"
#include "storage/text.h"

#include <string.h>

size_t fr_distance(const char *a, const char *b)
{
	size_t height = strnlen(a, FR_DISTANCE_COMPARED), width = strnlen(b, FR_DISTANCE_COMPARED);
	unsigned rows[3][FR_DISTANCE_COMPARED + 1] = { 0 };

	for (unsigned j = 0; j <= width; j++)
		rows[0][j] = j;
	for (unsigned i = 1; i <= height; i++) {
		unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3], *older = rows[(i + 1) % 3];

		row[0] = i;
		for (unsigned j = 1; j <= width; j++) {
			unsigned replaced = above[j - 1] + (fr_fold(a[i - 1]) != fr_fold(b[j - 1]));

			row[j] = FR_MIN(above[j], row[j - 1]) + 1;
			row[j] = FR_MIN(row[j], replaced);
			if (i > 1 && j > 1 && fr_fold(a[i - 1]) == fr_fold(b[j - 2]) &&
			    fr_fold(a[i - 2]) == fr_fold(b[j - 1]))
				row[j] = FR_MIN(row[j], older[j - 2] + 1);
		}
	}
	return rows[height % 3][width] + strlen(a + height) + strlen(b + width);
}
