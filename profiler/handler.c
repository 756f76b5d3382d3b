/* profiler/handler.c - see handler.h. */
#include "profiler/handler.h"

#include "profiler/backlog.h"
#include "profiler/masks.h"
#include "profiler/timers.h"
#include "profiler/wall.h"
#include "storage/hook.h"
#include "storage/postbox.h"
#include "storage/signals.h"

#include <errno.h>
#include <unistd.h>

/* Far more than a long system call brings; it bounds the time in the handler. */
#define REPEATS_MAX 2000

struct fr_cpu_totals fr_cpu_totals, fr_cpu_handed_over;
void (*_Atomic fr_handler_on_backlog)(void);
atomic_bool fr_handler_must_wake;

static struct fr_host_action hosts[NSIG];
static atomic_bool installed[NSIG];

static void on_signal(int signal, siginfo_t *info, void *context);

static void set_ours(int signal)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART };

	/* No handler of the host's is to run inside ours, where it might jump out of an event. */
	fr_signals_but_faults(&action.sa_mask);
	fr_sigaction(signal, &action, NULL);
}

void fr_handler_install(int signal)
{
	struct sigaction now;

	if (fr_sigaction(signal, NULL, &now) != 0 ||
	    (now.sa_sigaction == on_signal && (now.sa_flags & SA_SIGINFO)))
		return;
	if (now.sa_sigaction != on_signal)
		fr_host_action_swap(&hosts[signal], &now, NULL);
	atomic_store(&installed[signal], true);
	set_ours(signal);
}

bool fr_handler_has(int signal)
{
	return signal > 0 && signal < NSIG && atomic_load(&installed[signal]);
}

bool fr_handler_is_shared(int signal)
{
	return fr_signal_has_handler(fr_host_action(&hosts[signal]));
}

bool fr_handler_sigaction(int signal, const struct sigaction *action, struct sigaction *before)
{
	if (!fr_handler_has(signal))
		return false;
	fr_host_action_swap(&hosts[signal], action, before);
	return true;
}

/* Only our first signal to a thread that we did not see start runs on the thread's own stack. */
static struct fr_thread *adopt(ucontext_t *context)
{
	if (!fr_self && !fr_thread_adopt())
		return NULL;
	/* The return from the handler puts back what the context says. */
	if (context->uc_stack.ss_flags & SS_DISABLE) {
		fr_thread_ensure_signal_stack(fr_self);
		sigaltstack(NULL, &context->uc_stack);
	}
	return fr_self;
}

static void count_cpu(struct fr_cpu_totals *totals, const struct fr_sample *sample)
{
	int64_t period = sample->values[sample->count - 1].i;

	if (sample->type != FR_ID_CPU_SAMPLE)
		return;
	atomic_fetch_add_explicit(&totals->signals, 1, memory_order_relaxed);
	atomic_fetch_add_explicit(&totals->samples, sample->repeats + 1, memory_order_relaxed);
	atomic_fetch_add_explicit(&totals->sampled, (sample->repeats + 1) * period,
				  memory_order_relaxed);
}

/* A lane that is not entered has its scratch space free. */
static bool put_in_backlog(struct fr_sample sample, ucontext_t *context, void (*added)(void))
{
	struct fr_lane *lane = &fr_self->lanes[fr_lane_busy(&fr_self->lanes[1]) ? 0 : 1];
	struct fr_constant stack;

	if (fr_lane_busy(lane))
		return false;
	stack = fr_stack_take(lane->scratch, NULL, context);
	sample.stack = &stack;
	added();
	if (!fr_sample_hand_over(&sample))
		return fr_backlog_add(&sample);
	count_cpu(&fr_cpu_handed_over, &sample);
	return true;
}

static bool record(struct fr_sample sample, struct fr_member *member, ucontext_t *context)
{
	void (*added)(void) = atomic_load(&fr_handler_on_backlog);
	struct fr_constant stack;
	struct fr_lane *lane;

	if (added)
		return put_in_backlog(sample, context, added);
	/* Only a crash sets a detour now, and that would hold this thread. */
	lane = atomic_load(&fr_epoch) & FR_EPOCH_DETOUR ? NULL
							: fr_lane_enter_to_sample(sample.began);
	if (!lane)
		return false;
	stack = fr_stack_take(lane->scratch, NULL, context);
	sample.stack = &stack;
	fr_lane_refresh_name(lane, sample.began);
	fr_sample_write(lane, &sample);
	if (sample.type == FR_ID_WALL_SAMPLE)
		fr_wall_sampled(member, context, &lane->author, &stack);
	fr_lane_leave(lane);
	return true;
}

static void take_sample(struct fr_member *member, enum fr_clock_kind kind, int overruns,
			ucontext_t *context)
{
	int64_t period = atomic_load(&member->periods[kind]), spent;
	const frec_value cpu[] = { { FR_STATE_DEFAULT }, { .i = period } };
	const frec_value wall[] = { { fr_wall_state(context) }, { 1 }, { .i = period } };
	struct fr_sample sample = {
		.type = kind == FR_CPU ? FR_ID_CPU_SAMPLE : FR_ID_WALL_SAMPLE,
		.began = fr_ticks(),
		.values = kind == FR_CPU ? cpu : wall,
		.count = kind == FR_CPU ? FR_COUNT(cpu) : FR_COUNT(wall),
		.repeats = (uint32_t)FR_MIN(overruns, REPEATS_MAX),
	};

	/* A deleted timer's last signal may come when another thread has the member's place. */
	if (!period || !adopt(context) ||
	    fr_self->lanes[0].author.tid != (uint64_t)atomic_load(&member->tid))
		return;
	FR_HOOK("sample.taking");
	if (kind == FR_CPU)
		atomic_fetch_add(&member->signals, 1);
	if ((kind != FR_CPU || fr_timers_first_signal_counts(member)) &&
	    record(sample, member, context))
		count_cpu(&fr_cpu_totals, &sample);
	if (atomic_exchange(&fr_handler_must_wake, false))
		fr_post(FR_POST_WAKE);
	spent = fr_ticks_between(sample.began, fr_ticks());
	/* Any longer, and it was off the processor. */
	atomic_fetch_add_explicit(&fr_cpu_totals.spent, FR_MIN(spent, FR_MILLISECOND),
				  memory_order_relaxed);
}

static void pass_on(int signal, siginfo_t *info, ucontext_t *context)
{
	const struct sigaction *action = fr_host_action(&hosts[signal]);

	if (fr_mask_holds_back(signal, info, context))
		return;
	if (fr_signal_has_handler(action)) {
		fr_signal_forward(signal, &hosts[signal], info, context);
	} else if (action->sa_handler == SIG_DFL && !fr_signal_is_harmless(signal) &&
		   getpid() != 1) {
		/* It ends the process on return, as it would have without us. */
		fr_sigaction(signal, action, NULL);
		tgkill(getpid(), gettid(), signal);
	}
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	struct fr_member *member;
	enum fr_clock_kind kind;
	int saved = errno;

	if (!fr_timers_identify(info, &member, &kind)) {
		pass_on(signal, info, context);
		return;
	}
	take_sample(member, kind, info->si_overrun, context);
	errno = saved;
}
