/* recorder/settings.c - see settings.h. Applies the pairs that grammar.c finds, by the table in
 * keys.c. */
#include "recorder/grammar.h"
#include "recorder/keys.h"

#include "repository/io.h"
#include "storage/distance.h"
#include "storage/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* For one string, which also ends a loop of files that name each other. */
#define FILES_MAX 16

/* A string or a file. In pages, since the recorder's threads have small stacks and no malloc. */
struct input {
	struct input *outer; /* which named this file */
	struct fr_scanner scanner;
	char path[PATH_MAX]; /* "" for the string */
	char text[FR_CONFIG_MAX + 1];
};

struct parser {
	struct fr_settings *settings;
	struct fr_expansion *expansion; /* or NULL */
	bool recording;
	struct input *input;
	unsigned files;
};

void fr_settings_init(struct fr_settings *settings)
{
	memset(settings, 0, sizeof(*settings));
	for (int key = FR_TEXT_KEYS; key < FR_KEYS; key++)
		fr_value_parse(&fr_key_rows[key], fr_key_rows[key].initial,
			       &settings->numbers[key]);
}

/* `least` gets the distance, which is 0 for the key itself. */
static const struct fr_key_row *nearest_row(const char *name, size_t *least)
{
	const struct fr_key_row *nearest = fr_key_rows;
	char plain[32];

	snprintf(plain, sizeof(plain), "%s", name);
	for (char *at = plain; (at = strchr(at, '_'));)
		*at = '-';
	*least = SIZE_MAX;
	for (const struct fr_key_row *row = fr_key_rows; row->name && *least; row++) {
		size_t distance = fr_distance(plain, row->name);

		if (distance < *least && (*name != '.' || *row->name == '.')) {
			*least = distance;
			nearest = row;
		}
	}
	return nearest;
}

/* An event's key has a row for the part from its last dot. */
static const char *row_name(const char *key)
{
	const char *dot = strrchr(key, '.');

	return dot ? dot : key;
}

static const struct fr_key_row *find_row(const char *key)
{
	const char *name = row_name(key);
	size_t distance;
	const struct fr_key_row *row = nearest_row(name, &distance);

	if (!distance)
		return row;
	if (fr_same_name(name, ".enable") || fr_same_name(name, ".enabled"))
		fr_fail(-EINVAL,
			"there is no setting '%.200s'; events are switched by enable=EVENT and "
			"disable=EVENT",
			key);
	else
		fr_fail(-EINVAL, "there is no setting '%.200s'; the nearest is '%.*s%s%s'", key,
			(int)FR_MIN(name - key, 200), key,
			name == key && *row->name == '.' ? "EVENT" : "", row->name);
	return NULL;
}

/* Whether a key ends at `sign`, as in rec:cpu=on. Not after a slash: /data/service=web is a path.
 */
static bool follows_key(const char *value, const char *sign)
{
	const char *start = sign;
	char word[256];
	size_t distance;

	while (start > value && strchr(FR_KEY_CHARACTERS, start[-1]))
		start--;
	snprintf(word, sizeof(word), "%.*s", (int)(sign - start), start);
	nearest_row(row_name(word), &distance);
	return !distance && (start == value || start[-1] != '/');
}

/* Nearly any text is a valid path, so a slip would go unnoticed. Quotes say that it is meant. */
static int refuse_slips(const char *value)
{
	const char *slip = NULL;

	for (const char *sign = value; (sign = strpbrk(sign, "=:")); sign++)
		if (follows_key(value, sign))
			slip = "another setting, which needs a comma before it and = after its key";
	if (*value == '$' || strstr(value, "/$") || strstr(value, "${"))
		slip = "a variable, which is not expanded here";
	if (strstr(value, " //") || strstr(value, "\t//"))
		slip = "a comment, which begins with #";
	if (strchr("\"\\", value[strlen(value) - 1]))
		slip = "a stray quote or backslash at its end";
	if (!slip)
		return 0;
	return fr_fail(-EINVAL,
		       "'%.200s' seems to hold %s; if it is meant, put it in double quotes", value,
		       slip);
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
	if (key == FR_KEY_SKIP)
		return add_skipped(settings->texts[key], value);
	if (key == FR_KEY_SERVICE && strlen(value) > FR_SERVICE_MAX)
		return fr_fail(-ENAMETOOLONG, "the value is longer than %d bytes", FR_SERVICE_MAX);
	if (key == FR_KEY_SERVICE && (strchr(value, '/') || !value[strspn(value, ".")]))
		return fr_fail(-EINVAL, "'%s' cannot be the name of a directory", value);
	memcpy(settings->texts[key], value, strlen(value) + 1);
	return 0;
}

static int set_value(struct fr_settings *settings, const struct fr_key_row *row, const char *key,
		     const char *value)
{
	size_t index = (size_t)(row - fr_key_rows);
	char pattern[256];
	uint64_t number;
	int err;

	if (row->kind == FR_VALUE_TEXT)
		return set_text(settings, (enum fr_key)index, value);
	if (row->kind == FR_VALUE_PATTERN)
		return fr_rules_add(&settings->rules, value, row->rule,
				    !strcmp(row->name, "enable"));
	snprintf(pattern, sizeof(pattern), "%.*s", (int)(row_name(key) - key), key);
	err = fr_value_parse(row, value, &number);
	if (!err && index >= FR_KEYS)
		return fr_rules_add(&settings->rules, pattern, row->rule, number);
	if (!err)
		settings->numbers[index] = number;
	return err;
}

/* `path` has room for FR_PATH_SETTING_MAX bytes and a terminator. */
static int join(char *path, const char *top, size_t top_length, const char *middle,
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

static bool is_in_home(const char *path)
{
	return *path == '~' && (!path[1] || path[1] == '/');
}

/* A file's relative paths begin at its own directory, since a service may be started in any. */
static int resolve_in_file(const char *file, char *path)
{
	const char *slash = strrchr(file, '/');

	if (!slash || *path == '/' || is_in_home(path))
		return 0;
	return join(path, file, (size_t)(slash + 1 - file), "", path);
}

/* Not fr_fail_errno(), whose translation reads the environment. */
static int cannot_read(const char *path, int err)
{
	return fr_fail(err, "cannot read %s: %s", path, strerrordesc_np(-err));
}

/* Never blocks, as it would on a FIFO. */
static int read_file(struct input *input)
{
	int fd = open(input->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;
	ssize_t got;

	if (fd < 0)
		return cannot_read(input->path, -errno);
	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
		close(fd);
		return fr_fail(-EINVAL, "%s is not a regular file", input->path);
	}
	got = fr_read_at(fd, input->text, sizeof(input->text), 0);
	close(fd);
	if (got < 0)
		return cannot_read(input->path, (int)got);
	if ((size_t)got > FR_CONFIG_MAX)
		return fr_fail(-E2BIG, "%s is longer than %zu bytes", input->path, FR_CONFIG_MAX);
	if (strlen(input->text) != (size_t)got)
		return fr_fail(-EINVAL, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8",
			       input->path);
	return 0;
}

static int name_file(const struct parser *parser, const char *name, char path[PATH_MAX])
{
	const char *home;

	if (!is_in_home(name))
		return join(path, "", 0, "", name);
	/* A change may be parsed on the recorder's own thread, which must not call getenv(). */
	home = parser->recording && !parser->expansion ? NULL : absolute_variable("HOME");
	if (!home)
		return fr_fail(-EINVAL, "~ is not known here; give the whole path of %s", name);
	return join(path, home, strlen(home), "", name + 1);
}

static struct input *new_input(void)
{
	struct input *input = fr_pages_alloc(sizeof(*input));

	if (!input)
		cannot_read("the settings", -ENOMEM);
	return input;
}

/* The next pairs come from the file, until it ends. */
static int enter_file(struct parser *parser, const char *name)
{
	struct input *input;
	int err;

	if (++parser->files > FILES_MAX)
		return fr_fail(-ELOOP, "more than %d files are named; do they name each other?",
			       FILES_MAX);
	input = new_input();
	if (!input)
		return -ENOMEM;
	err = name_file(parser, name, input->path);
	if (err || (err = read_file(input))) {
		fr_pages_free(input, sizeof(*input));
		return err;
	}
	fr_scan_begin(&input->scanner, input->text, true);
	input->outer = parser->input;
	parser->input = input;
	return 0;
}

static void leave_input(struct parser *parser)
{
	struct input *input = parser->input;

	parser->input = input->outer;
	fr_pages_free(input, sizeof(*input));
}

static void add_text(struct fr_bytes *out, const char *text)
{
	fr_bytes_append(out, text, strlen(text));
}

void fr_settings_add_pair(struct fr_bytes *text, const char *key, const char *value)
{
	const char *quote = value[strspn(value, FR_KEY_CHARACTERS "/%+")] ? "\"" : "";

	add_text(text, text->size ? "," : "");
	add_text(text, key);
	add_text(text, "=");
	add_text(text, quote);
	for (; *value; value++) {
		add_text(text, *value == '"' || *value == '\\' ? "\\" : "");
		fr_bytes_append(text, value, 1);
	}
	add_text(text, quote);
}

/* So that the file which started a service can also change it. */
static int leave_for_next_start(const struct parser *parser, const struct fr_key_row *row,
				const char *value)
{
	uint64_t number;

	if (parser->expansion) {
		add_text(&parser->expansion->left_out,
			 parser->expansion->left_out.size ? ", " : "");
		add_text(&parser->expansion->left_out, row->name);
	}
	return row->kind == FR_VALUE_TEXT ? 0 : fr_value_parse(row, value, &number);
}

static int take_value(struct parser *parser, const struct fr_key_row *row)
{
	struct fr_scanner *scanner = &parser->input->scanner;
	bool is_path = row->kind == FR_VALUE_FILE || row == &fr_key_rows[FR_KEY_DIR] ||
		       row == &fr_key_rows[FR_KEY_ARENA];
	bool is_name = is_path || row->kind == FR_VALUE_TEXT;
	int err = fr_scan_value(scanner, is_name);

	if (!err && !*scanner->value)
		err = fr_fail(-EINVAL, "the value is missing");
	if (!err && is_name && !scanner->quoted)
		err = refuse_slips(scanner->value);
	if (!err && is_path)
		err = resolve_in_file(parser->input->path, scanner->value);
	if (err)
		return err;
	if (row->kind == FR_VALUE_FILE)
		return enter_file(parser, scanner->value);
	if (row->fixed && parser->recording)
		return leave_for_next_start(parser, row, scanner->value);
	if (parser->expansion)
		fr_settings_add_pair(&parser->expansion->pairs, scanner->key, scanner->value);
	return set_value(parser->settings, row, scanner->key, scanner->value);
}

/* Takes one pair, or leaves an input that has no more. */
static int step(struct parser *parser)
{
	struct fr_scanner *scanner = &parser->input->scanner;
	const char *key = scanner->key;
	const struct fr_key_row *row;
	int result = fr_scan_key(scanner);

	if (!result)
		leave_input(parser);
	if (result <= 0)
		return result;
	row = find_row(key);
	if (!row)
		return -EINVAL;
	if (row->fixed && parser->recording && !scanner->in_file)
		return fr_fail(-EINVAL, "%s can only be set when the recording starts", row->name);
	result = take_value(parser, row);
	if (result)
		fr_fail(result, "%.*s%s: %s", (int)(row_name(key) - key), key, row->name,
			frec_error());
	return result;
}

int fr_settings_expand(struct fr_settings *settings, const char *text, bool recording,
		       struct fr_expansion *expansion)
{
	struct parser parser = { settings, expansion, recording, NULL, 0 };
	int err = 0;

	if (!text)
		return 0;
	if (strnlen(text, FR_SETTINGS_MAX + 1) > FR_SETTINGS_MAX)
		return fr_fail(-E2BIG, "the settings are longer than %zu bytes", FR_SETTINGS_MAX);
	parser.input = new_input();
	if (!parser.input)
		return -ENOMEM;
	fr_scan_begin(&parser.input->scanner, text, false);
	while (!err && parser.input)
		err = step(&parser);
	if (parser.input && parser.input->outer)
		fr_fail(err, "%s:%u: %s", parser.input->path, fr_scan_line(&parser.input->scanner),
			frec_error());
	while (parser.input)
		leave_input(&parser);
	return err;
}

int fr_settings_parse(struct fr_settings *settings, const char *text, bool recording)
{
	return fr_settings_expand(settings, text, recording, NULL);
}

const char *fr_expansion_text(struct fr_expansion *expansion)
{
	struct fr_bytes *pairs = &expansion->pairs;

	if (pairs->size > FR_SETTINGS_MAX) {
		fr_fail(-E2BIG, "the settings, with their files, are longer than %zu bytes",
			FR_SETTINGS_MAX);
		return NULL;
	}
	if (!fr_bytes_append(pairs, "", 1)) {
		cannot_read("the settings", -ENOMEM);
		return NULL;
	}
	pairs->size--;
	return (const char *)pairs->data;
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
	if (home && is_in_home(path))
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
