/* recorder/settings.c - see settings.h. The grammar; keys.c has the table. */
#include "recorder/keys.h"

#include "storage/distance.h"
#include "storage/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t"
/* Lines too, for settings that come from a file. */
#define SEPARATORS ",\r\n"

void fr_settings_init(struct fr_settings *settings)
{
	memset(settings, 0, sizeof(*settings));
	for (int key = FR_TEXT_KEYS; key < FR_KEYS; key++)
		fr_value_parse(&fr_key_rows[key], fr_key_rows[key].initial,
			       &settings->numbers[key]);
}

static void trim_end(char *text, size_t length)
{
	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	text[length] = '\0';
}

/* Undoes the quoting in place, and returns what follows the value's separator. */
static char *take_quoted(char *value, const char *key)
{
	char *from = value + 1, *to = value;

	for (; *from != '"'; *to++ = *from++) {
		if (*from == '\\' && (from[1] == '"' || from[1] == '\\'))
			from++;
		if (!*from) {
			fr_fail(-EINVAL, "%s: the value lacks its closing quote", key);
			return NULL;
		}
	}
	*to = '\0';
	from += 1 + strspn(from + 1, BLANKS);
	if (*from && !strchr(SEPARATORS, *from)) {
		fr_fail(-EINVAL, "%s: a comma must follow the closing quote", key);
		return NULL;
	}
	return from + (*from != '\0');
}

/* Cuts the next pair out of the text, and returns the rest; or NULL, and says why. */
static char *take_pair(char *key, char **value)
{
	size_t length = strcspn(key, "=" SEPARATORS);
	bool has_value = key[length] == '=';
	char *rest;

	trim_end(key, length);
	if (!has_value) {
		fr_fail(-EINVAL,
			"'%.200s' is not key=value; a list repeats its key, and a value with a "
			"comma needs double quotes",
			key);
		return NULL;
	}
	*value = key + length + 1;
	*value += strspn(*value, BLANKS);
	if (**value == '\'') {
		fr_fail(-EINVAL, "%s: a value takes double quotes, not single ones", key);
		return NULL;
	}
	if (**value == '"')
		return take_quoted(*value, key);
	length = strcspn(*value, SEPARATORS);
	rest = *value + length + ((*value)[length] != '\0');
	trim_end(*value, length);
	return rest;
}

/* `name` is a whole key, or the part of one from its last dot. */
static const struct fr_key_row *find_row(const char *key, const char *name)
{
	const char *nearest = "";
	size_t least = SIZE_MAX;
	char plain[32];

	snprintf(plain, sizeof(plain), "%s", name);
	for (char *at = plain; (at = strchr(at, '_'));)
		*at = '-';
	for (const struct fr_key_row *row = fr_key_rows; row->name; row++) {
		size_t distance = fr_distance(plain, row->name);

		if (!distance)
			return row;
		if (distance < least && (*name != '.' || *row->name == '.')) {
			least = distance;
			nearest = row->name;
		}
	}
	if (name != key && !strncasecmp(name, ".enable", strlen(".enable"))) {
		fr_fail(-EINVAL,
			"there is no setting '%.200s'; events are switched by enable=EVENT and "
			"disable=EVENT",
			key);
		return NULL;
	}
	fr_fail(-EINVAL, "there is no setting '%.200s'; the nearest is '%.*s%s%s'", key,
		(int)FR_MIN(name - key, 200), key, name == key && *nearest == '.' ? "EVENT" : "",
		nearest);
	return NULL;
}

static int add_skipped(char list[PATH_MAX], const char *name)
{
	size_t used = strlen(list);

	if (strchr(name, '/'))
		return fr_fail(-EINVAL, "'%.200s' is a path; give only the program's name", name);
	if (used + strlen(name) >= FR_PATH_SETTING_MAX)
		return fr_fail(-E2BIG, "the names are longer than %d bytes in all",
			       FR_PATH_SETTING_MAX);
	snprintf(list + used, PATH_MAX - used, "%s/", name);
	return 0;
}

bool fr_settings_skip(const struct fr_settings *settings, const char *name)
{
	char list[PATH_MAX], *rest = memcpy(list, settings->texts[FR_KEY_SKIP], sizeof(list));

	while (*rest)
		if (fr_pattern_matches(strsep(&rest, "/"), name))
			return true;
	return false;
}

static int set_text(struct fr_settings *settings, enum fr_key key, const char *value)
{
	size_t most = key == FR_KEY_SERVICE ? FR_SERVICE_MAX : FR_PATH_SETTING_MAX;

	if (key == FR_KEY_SKIP)
		return add_skipped(settings->texts[key], value);
	if (strlen(value) > most)
		return fr_fail(-ENAMETOOLONG, "the value is longer than %zu bytes", most);
	if (key == FR_KEY_SERVICE && (strchr(value, '/') || !value[strspn(value, ".")]))
		return fr_fail(-EINVAL, "'%s' cannot be the name of a directory", value);
	memcpy(settings->texts[key], value, strlen(value) + 1);
	return 0;
}

static int set_value(struct fr_settings *settings, const struct fr_key_row *row,
		     const char *pattern, const char *value)
{
	size_t index = (size_t)(row - fr_key_rows);
	uint64_t number;
	int err;

	if (!*value)
		return fr_fail(-EINVAL, "the value is missing");
	if (row->kind == FR_VALUE_TEXT)
		return set_text(settings, (enum fr_key)index, value);
	if (row->kind == FR_VALUE_PATTERN)
		return fr_rules_add(&settings->rules, value, row->rule,
				    !strcmp(row->name, "enable"));
	err = fr_value_parse(row, value, &number);
	if (!err && index >= FR_KEYS)
		return fr_rules_add(&settings->rules, pattern, row->rule, number);
	if (!err)
		settings->numbers[index] = number;
	return err;
}

static int set_pair(struct fr_settings *settings, char *key, const char *value, bool recording)
{
	char *dot = strrchr(key, '.');
	const struct fr_key_row *row = find_row(key, dot ? dot : key);
	int err;

	if (!row)
		return -EINVAL;
	if (dot)
		*dot = '\0';
	if (row->fixed && recording)
		return fr_fail(-EINVAL, "%s can only be set when the recording starts", row->name);
	err = set_value(settings, row, key, value);
	return err ? fr_fail(err, "%.200s%s: %s", dot ? key : "", row->name, frec_error()) : 0;
}

int fr_settings_parse(struct fr_settings *settings, const char *text, bool recording)
{
	char *copy, *at, *value;
	int err = 0;

	if (!text)
		return 0;
	if (strnlen(text, FR_SETTINGS_MAX + 1) > FR_SETTINGS_MAX)
		return fr_fail(-E2BIG, "the settings are longer than %zu bytes", FR_SETTINGS_MAX);
	at = copy = strdup(text);
	if (!copy)
		return fr_fail_errno(-ENOMEM, "cannot read the settings");
	while (!err && *(at += strspn(at, BLANKS SEPARATORS))) {
		char *key = at;

		at = take_pair(key, &value);
		err = at ? set_pair(settings, key, value, recording) : -EINVAL;
	}
	free(copy);
	return err;
}

static int join(char path[PATH_MAX], const char *top, size_t top_length, const char *middle,
		const char *last)
{
	char joined[PATH_MAX];

	if (snprintf(joined, sizeof(joined), "%.*s%s%s", (int)top_length, top, middle, last) >
	    FR_PATH_SETTING_MAX)
		return fr_fail(-ENAMETOOLONG, "the path %s is longer than %d bytes", joined,
			       FR_PATH_SETTING_MAX);
	memcpy(path, joined, strlen(joined) + 1);
	return 0;
}

static const char *absolute_variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value == '/' ? value : NULL;
}

int fr_default_dir(const char *service, char path[PATH_MAX])
{
	const char *top = absolute_variable("STATE_DIRECTORY");

	if (top) /* systemd may list several */
		return join(path, top, strcspn(top, ":"), "/flightrec/", service);
	if ((top = absolute_variable("XDG_STATE_HOME")))
		return join(path, top, strlen(top), "/flightrec/", service);
	if ((top = absolute_variable("HOME")))
		return join(path, top, strlen(top), "/.local/state/flightrec/", service);
	return fr_fail(-ENOENT, "there is no directory to record in: set dir, or one of "
				"STATE_DIRECTORY, XDG_STATE_HOME and HOME");
}

/* The process may change its directory later; and no shell has seen a ~ after "dir=". */
static int make_absolute(char path[PATH_MAX])
{
	const char *home = absolute_variable("HOME");
	char here[PATH_MAX];

	for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
		path[--length] = '\0';
	if (*path == '/')
		return 0;
	if (home && *path == '~' && (!path[1] || path[1] == '/'))
		return join(path, home, strlen(home), "", path + 1);
	if (!getcwd(here, sizeof(here)))
		return fr_fail_errno(-errno, "cannot find the directory that %s is in", path);
	return join(path, here, strlen(here), here[1] ? "/" : "", path);
}

int fr_settings_complete(struct fr_settings *settings)
{
	char *service = settings->texts[FR_KEY_SERVICE], *dir = settings->texts[FR_KEY_DIR];
	char *arena = settings->texts[FR_KEY_ARENA];
	const char *started_as = program_invocation_short_name;
	int err;

	if (!*service)
		snprintf(service, FR_SERVICE_MAX + 1, "%s",
			 started_as[strspn(started_as, ".")] ? started_as : "unnamed");
	for (char *slash = service; (slash = strchr(slash, '/'));)
		*slash = '_';
	if (!*arena)
		snprintf(arena, PATH_MAX, "%s", fr_key_rows[FR_KEY_ARENA].initial);
	err = *dir ? make_absolute(dir) : fr_default_dir(service, dir);
	return err ? err : make_absolute(arena);
}

void fr_settings_write(const struct fr_settings *settings, FILE *out)
{
	char room[FR_UNITS_MAX];

	for (int key = FR_TEXT_KEYS; key < FR_KEYS; key++)
		fprintf(out, "%s%s=%s", key > FR_TEXT_KEYS ? "," : "", fr_key_rows[key].name,
			fr_value_spell(&fr_key_rows[key], settings->numbers[key], room));
	for (size_t i = 0; i < settings->rules.count; i++) {
		const struct fr_rule *rule = &settings->rules.items[i];
		const struct fr_key_row *row = &fr_key_rows[FR_KEYS];

		while (row->rule != rule->kind)
			row++;
		if (row->kind == FR_VALUE_PATTERN)
			fprintf(out, ",%s=%s", rule->value ? "enable" : "disable", rule->pattern);
		else
			fprintf(out, ",%s%s=%s", rule->pattern, row->name,
				fr_value_spell(row, rule->value, room));
	}
}
