/* recctl/source/objects.c - see objects.h. */
#include "recctl/source/objects.h"

#include "recctl/net/s3.h"
#include "recctl/output/put.h"
#include "recctl/output/terminal.h"
#include "recctl/source/scratch.h"
#include "repository/folder.h"
#include "storage/clock.h"
#include "storage/error.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

/* A host's clock may differ from the server's by as much as a signature allows. */
#define CLOCK_SLACK (900 * FR_SECOND)

struct object {
	char *key;
	int64_t stored_ns;
	bool is_dump;
};

struct objects {
	struct s3 s3;
	struct fr_bytes list;
	size_t next;
	bool any_chunk;
	struct range range;
	struct scratch copy;
	struct fr_bytes name;
};

static size_t count_of(const struct objects *objects)
{
	return objects->list.size / sizeof(struct object);
}

static bool is_recording(const char *key)
{
	return !fnmatch("*.jfr?(.lz4|.gz)", key, FNM_EXTMATCH | FNM_CASEFOLD);
}

static int add(void *context, const struct s3_object *listed)
{
	struct objects *objects = context;
	struct object object = { NULL, listed->stored_ns,
				 !fnmatch("*/" FR_DUMPS_DIR "/*([!/])", listed->key,
					  FNM_EXTMATCH) };

	if (!is_recording(listed->key))
		return 0;
	if (count_of(objects) == OBJECTS_MAX)
		return fr_fail(-E2BIG,
			       "it has more than %d files; name a service, a host or a recording",
			       OBJECTS_MAX);
	object.key = must(strdup(listed->key));
	objects->any_chunk |= !object.is_dump;
	put_bytes(&objects->list, &object, sizeof(object));
	return 0;
}

static int find(struct objects *objects)
{
	const char *path = objects->s3.path;
	char folder[PATH_MAX];
	int err = 0;

	if (is_recording(path))
		return add(objects, &(struct s3_object){ path, INT64_MAX });
	snprintf(folder, sizeof(folder), "%s/", path);
	if (*path && path[strlen(path) - 1] != '/')
		err = s3_list(&objects->s3, folder, add, objects);
	if (!err && !count_of(objects))
		err = s3_list(&objects->s3, path, add, objects);
	return err || count_of(objects) ? err : fr_fail(-ENOENT, "there is no recording there");
}

int objects_open(const char *name, struct objects **out)
{
	struct objects *objects = must(calloc(1, sizeof(*objects)));

	objects->range = RANGE_ALL;
	if (s3_open(&objects->s3, name) || find(objects)) {
		objects_close(objects);
		return report(STATUS_FAILED, "%s: %s", strchr(name, '@') ? "S3" : name,
			      frec_error());
	}
	*out = objects;
	return STATUS_OK;
}

void objects_close(struct objects *objects)
{
	for (size_t i = 0; i < count_of(objects); i++)
		free(((struct object *)objects->list.data)[i].key);
	fr_bytes_free(&objects->list);
	fr_bytes_free(&objects->name);
	scratch_close(&objects->copy);
	s3_close(&objects->s3);
	free(objects);
}

void objects_limit(struct objects *objects, const struct range *range)
{
	objects->range = *range;
}

/* By the recording's id, if its folder is named by one. */
static bool began_after(const char *key, int64_t time_ns)
{
	const char *end = strrchr(key, '/');
	char id[FR_ID_LENGTH + 1];
	struct tm start = { 0 };

	if (!end || end - key < FR_ID_LENGTH)
		return false;
	snprintf(id, sizeof(id), "%.*s", FR_ID_LENGTH, end - FR_ID_LENGTH);
	return fr_is_id(id) && strptime(id, "%Y%m%dT%H%M%S", &start) &&
	       timegm(&start) - CLOCK_SLACK / FR_SECOND > time_ns / FR_SECOND;
}

static bool is_wanted(const struct objects *objects, const struct object *object)
{
	return !(object->is_dump && objects->any_chunk) &&
	       end_of(object->stored_ns, CLOCK_SLACK) >= objects->range.since &&
	       !began_after(object->key, objects->range.until);
}

static int keep(void *scratch, const char *data, size_t size)
{
	return scratch_append(scratch, data, size);
}

int objects_next(struct objects *objects, const char **name, int *fd)
{
	const struct object *object;
	int err;

	do {
		if (objects->next == count_of(objects))
			return 0;
		object = (const struct object *)objects->list.data + objects->next++;
	} while (!is_wanted(objects, object));
	fr_bytes_clear(&objects->name);
	put_format(&objects->name, "s3://%s/%s", objects->s3.bucket, object->key);
	put_char(&objects->name, '\0');
	*name = (const char *)objects->name.data;
	scratch_close(&objects->copy);
	err = s3_get(&objects->s3, object->key, keep, &objects->copy);
	if (!err && !objects->copy.size)
		err = fr_fail(-ENOENT, "it is empty");
	*fd = objects->copy.fd;
	return err ? err : 1;
}

void objects_show_progress(const struct objects *objects)
{
	progress_show(objects->next, count_of(objects));
}
