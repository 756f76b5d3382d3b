/* checkpoint/registry.c - see registry.h. */
#include "checkpoint/registry.h"

#include "checkpoint/definition.h"
#include "checkpoint/emit.h"
#include "storage/error.h"
#include "storage/lane.h"
#include "storage/mutex.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REFUSALS_KEPT 8

frec_event *fr_own_events[FR_OWN_EVENTS];

static struct fr_mutex lock = { .mutex = PTHREAD_MUTEX_INITIALIZER };
static pthread_once_t init_once = PTHREAD_ONCE_INIT;
static frec_event *_Atomic events[FR_TYPES_MAX];
static uint32_t event_count, bytes_used;
static frec_event never_enabled;
static char *refusals[REFUSALS_KEPT];

static const struct fr_arena *attached;
static struct fr_rules rules_in_force;
static bool recording;

void fr_registry_lock(void)
{
	fr_mutex_lock(&lock);
}

void fr_registry_unlock(void)
{
	fr_mutex_unlock(&lock);
}

static uint64_t setting(const frec_event *event, enum fr_rule_kind kind, uint64_t otherwise)
{
	return event->own || !recording
		       ? otherwise
		       : fr_rules_value(&rules_in_force, event->type->names, kind, otherwise);
}

static void apply(frec_event *event)
{
	bool enabled = recording && setting(event, FR_RULE_ENABLED, true);
	bool stack = setting(event, FR_RULE_STACK, (event->type->flags & FREC_STACK) != 0);
	uint64_t threshold = event->timed ? setting(event, FR_RULE_THRESHOLD, 0) : 0;
	uint64_t dump_over =
		event->timed ? setting(event, FR_RULE_DUMP_OVER, FR_RULE_OFF) : FR_RULE_OFF;
	uint64_t rate = setting(event, FR_RULE_RATE, FR_RULE_OFF);

	atomic_store_explicit(&event->stack, stack, memory_order_relaxed);
	atomic_store_explicit(&event->threshold, threshold, memory_order_relaxed);
	atomic_store_explicit(&event->dump_over, dump_over, memory_order_relaxed);
	atomic_store_explicit(&event->rate, rate, memory_order_relaxed);
	fr_shortcut_choose(event, enabled);
	atomic_store_explicit(&event->enabled, enabled, memory_order_relaxed);
}

/* With the file system full, a private page serves the drain, though not recovery. */
static void reserve(size_t offset, size_t size)
{
	uintptr_t page = (uintptr_t)getpagesize(), start = (uintptr_t)attached->types + offset;

	for (uintptr_t at = offset ? (start + page - 1) / page * page : start / page * page;
	     at < start + size; at += page)
		if (!fr_pages_reserve((void *)at, 1))
			fr_pages_replace((void *)at, page);
}

static void publish(const frec_event *event)
{
	reserve(event->offset, event->type->size);
	memcpy(attached->types + event->offset, event->type, event->type->size);
	/* Release [types], pairs with the drain's schema: the type is complete. */
	atomic_store_explicit(&attached->header->types_used, event->offset + event->type->size,
			      memory_order_release);
}

static int add(const struct fr_type *type, bool own, frec_event **out)
{
	frec_event *event;

	if (event_count == FR_TYPES_MAX || type->size > FR_TYPES_SIZE - bytes_used)
		return fr_fail(-ENOSPC, "%s: the limit of %d event types in %zu KiB is reached",
			       type->names, FR_TYPES_MAX, FR_TYPES_SIZE / FR_KIB);
	event = calloc(1, sizeof(*event) + type->size);
	if (!event)
		return fr_fail_errno(-ENOMEM, "cannot define %s", type->names);
	event->type = memcpy(event + 1, type, type->size);
	event->timed = type->flags & FREC_TIMED;
	event->own = own;
	event->index = (uint16_t)event_count;
	event->offset = bytes_used;
	fr_shortcut_prepare(event);
	events[event_count++] = event;
	bytes_used += type->size;
	if (attached)
		publish(event);
	apply(event);
	*out = event;
	return 0;
}

static int find_or_add(const struct fr_type *type, bool own, frec_event **out)
{
	for (uint32_t i = 0; i < event_count; i++) {
		const struct fr_type *other = events[i]->type;

		if (!fr_same_name(other->names, type->names))
			continue;
		if (strcmp(other->names, type->names) != 0)
			return fr_fail(-EEXIST, "%s differs from the event %s only in letter case",
				       type->names, other->names);
		if (other->size != type->size || memcmp((const char *)other, type, type->size) != 0)
			return fr_fail(-EEXIST, "%s is already defined, with other flags or fields",
				       type->names);
		*out = events[i];
		return 0;
	}
	return add(type, own, out);
}

static void report(const char *refusal)
{
	frec_emit(fr_own_events[FR_EVENT_PROBLEM], &(frec_value){ .s = refusal });
}

/* A macro has nobody to return an error to, so the reason is kept for status. Returns whether
 * this one is news. */
static bool keep_refusal(void)
{
	for (int i = 0; i < REFUSALS_KEPT; i++) {
		if (!refusals[i])
			return (refusals[i] = strdup(frec_error())) != NULL;
		if (!strcmp(refusals[i], frec_error()))
			break;
	}
	return false;
}

static int define(const char *name, unsigned flags, const char *fields, bool own, frec_event **out)
{
	_Alignas(struct fr_type) char room[FR_TYPE_SIZE_MAX] = { 0 };
	int err = fr_definition_parse(name, flags, fields, own, (struct fr_type *)room);
	bool news;

	*out = &never_enabled;
	fr_registry_lock();
	if (!err)
		err = find_or_add((struct fr_type *)room, own, out);
	news = err && keep_refusal() && attached;
	fr_registry_unlock();
	if (news)
		report(frec_error());
	return err;
}

static void init(void)
{
	fr_lanes_init();
	fr_shortcut_choose(&never_enabled, false);
	define("flightrec.Problem", 0, "str message", true, &fr_own_events[FR_EVENT_PROBLEM]);
	define("flightrec.ClockStep", 0, "nanos step", true, &fr_own_events[FR_EVENT_CLOCK_STEP]);
	define("flightrec.Dump", 0, "str reason", true, &fr_own_events[FR_EVENT_DUMP]);
}

void fr_registry_init(void)
{
	pthread_once(&init_once, init);
}

int frec_define(const char *name, unsigned flags, const char *fields, frec_event **event)
{
	fr_registry_init();
	if (!event)
		return fr_fail(-EINVAL, "frec_define needs a place to put the event");
	return define(name, flags, fields, false, event);
}

const frec_event *fr_registry_event(uint32_t index)
{
	return index < FR_TYPES_MAX ? events[index] : NULL;
}

uint32_t fr_registry_count(void)
{
	return event_count;
}

void fr_registry_attach_unlocked(const struct fr_arena *arena)
{
	if (attached == arena)
		return;
	attached = arena;
	for (uint32_t i = 0; arena && fr_registry_event(i); i++) {
		publish(events[i]);
		atomic_store_explicit(&events[i]->window, 0, memory_order_relaxed);
	}
}

void fr_registry_attach(const struct fr_arena *arena)
{
	fr_registry_lock();
	fr_registry_attach_unlocked(arena);
	fr_registry_unlock();
}

void fr_registry_apply(const struct fr_rules *rules)
{
	fr_registry_lock();
	recording = rules != NULL;
	if (rules)
		rules_in_force = *rules;
	fr_registry_unlock();
	fr_registry_refresh();
}

void fr_registry_refresh(void)
{
	fr_registry_lock();
	for (uint32_t i = 0; i < event_count; i++)
		apply(events[i]);
	fr_registry_unlock();
}

void fr_registry_report_refusals(void)
{
	char *kept[REFUSALS_KEPT];

	fr_registry_lock();
	memcpy(kept, refusals, sizeof(kept));
	fr_registry_unlock();
	for (int i = 0; i < REFUSALS_KEPT && kept[i]; i++)
		report(kept[i]);
}

void fr_registry_describe(FILE *out)
{
	unsigned defined = 0, enabled = 0;

	fr_registry_lock();
	for (uint32_t i = 0; i < event_count; i++) {
		defined += !events[i]->own;
		enabled += !events[i]->own && frec_enabled(events[i]);
	}
	fprintf(out, "event types\t%u defined, %u enabled\n", defined, enabled);
	for (int i = 0; i < REFUSALS_KEPT && refusals[i]; i++)
		fprintf(out, "refused\t%s\n", refusals[i]);
	fr_registry_unlock();
}

void fr_registry_describe_idle_rules(FILE *out)
{
	fr_registry_lock();
	for (size_t i = 0; i < rules_in_force.count; i++) {
		const struct fr_rule *rule = &rules_in_force.items[i];
		bool timed = rule->kind == FR_RULE_THRESHOLD || rule->kind == FR_RULE_DUMP_OVER;
		bool used = false;

		for (uint32_t k = 0; k < event_count && !used; k++)
			used = !events[k]->own && (events[k]->timed || !timed) &&
			       fr_pattern_matches(rule->pattern, events[k]->type->names);
		if (!used)
			fprintf(out, "note\t'%s' matches no %sevent so far\n", rule->pattern,
				timed ? "timed " : "");
	}
	fr_registry_unlock();
}

void fr_registry_after_fork(bool still_recording)
{
	attached = NULL;
	if (still_recording || !recording)
		return;
	recording = false;
	for (uint32_t i = 0; i < event_count; i++)
		apply(events[i]);
}
