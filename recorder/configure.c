/* recorder/configure.c - see service.h. Puts changed settings in force: frec_configure(), and what
 * recctl asks for. */
#include "checkpoint/registry.h"
#include "profiler/profiler.h"
#include "recorder/service.h"
#include "storage/units.h"

#define SETTLE_PATIENCE (250 * FR_MILLISECOND)

void fr_service_publish(struct fr_recorder *recorder)
{
	const uint64_t *numbers = fr_service.settings.numbers;

	for (int key = FR_TEXT_KEYS; key < FR_KEYS; key++)
		atomic_store(&recorder->limits[key], numbers[key]);
	atomic_store(&fr_service.next_expiry, fr_loans_next_end(&fr_service.loans));
	fr_profiler_configure((const int64_t *)numbers + FR_KEY_KNOBS);
}

/* Gives up the settings' lock. */
static void finish_change(struct fr_recorder *recorder, bool changed)
{
	if (changed) {
		fr_service_publish(recorder);
		fr_registry_apply(&fr_service.settings.rules);
	}
	fr_mutex_unlock(&fr_service.settings_lock);
}

int fr_service_configure(struct fr_recorder *recorder, const char *text, struct fr_term term)
{
	int err;

	fr_mutex_lock(&fr_service.settings_lock);
	err = fr_change_apply(&fr_service.settings, &fr_service.loans, text, term);
	if (!err)
		fr_loans_expire(&fr_service.settings, &fr_service.loans, fr_now());
	finish_change(recorder, !err);
	return err;
}

bool fr_service_expire_loans(struct fr_recorder *recorder, int64_t *next)
{
	bool changed = false;

	if (atomic_load(&fr_service.next_expiry) <= fr_now()) {
		fr_mutex_lock(&fr_service.settings_lock);
		changed = fr_loans_expire(&fr_service.settings, &fr_service.loans, fr_now());
		finish_change(recorder, changed);
	}
	*next = atomic_load(&fr_service.next_expiry);
	return changed;
}

void fr_service_write_settings(FILE *out)
{
	char left[FR_UNITS_MAX];

	fr_mutex_lock(&fr_service.settings_lock);
	fputs("settings\t", out);
	fr_settings_write(&fr_service.settings, out);
	fputs("\n", out);
	if (fr_service.loans.count) {
		int64_t wait = FR_MAX(fr_loans_next_end(&fr_service.loans) - fr_now(), 0);

		fprintf(out, "temporary\t%zu of the changes; the first ends within %s\n",
			fr_service.loans.count,
			fr_spell_duration((uint64_t)((wait / FR_SECOND + 1) * FR_SECOND), left));
	}
	fr_mutex_unlock(&fr_service.settings_lock);
}

int frec_configure(const char *settings)
{
	struct fr_recorder *recorder;
	int state, err = fr_service_enter(&state, &recorder);

	if (err)
		return err;
	err = fr_service_configure(recorder, settings, (struct fr_term){ FR_FOR_GOOD, 0 });
	if (!err && fr_life_is(FR_SERVED))
		fr_errand_run(&recorder->errands[FR_ERRAND_SETTLE], SETTLE_PATIENCE);
	else if (!err && fr_profiler_is_sampling())
		err = fr_dormant_wake(recorder);
	fr_service_leave(state);
	return err;
}
