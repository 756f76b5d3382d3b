/* flightrec.h - the flight recorder's API, for C11 and C++11.
 *
 *	FREC_EVENT(request, "app.Request", FREC_TIMED, FREC_U32(status), FREC_STR(path));
 *
 *	frec_start("max-age=1h");
 *	frec_ticks began = FREC_BEGIN(request);
 *	FREC_END(request, began, 200, path);
 *
 * Functions that can fail return 0 or a negative errno, and frec_error() says why.
 * Names that end in an underscore belong to the macros, and are not for your use.
 * Defining FREC_DISABLE compiles everything away: the program needs no library.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef FLIGHTREC_H
#define FLIGHTREC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An event's flags: FREC_INSTANT or FREC_TIMED, and FREC_STACK to record its call stack. */
enum {
	FREC_INSTANT = 0,
	FREC_TIMED = 1,
	FREC_STACK = 2
};

/* When a timed event began, or 0 if it was disabled. A plain value: it may be handed to another
 * thread. It has no unit, so a difference of two means nothing. */
typedef uint64_t frec_ticks;

/* An event type. The library owns it, and it lasts as long as the process. */
typedef struct frec_event frec_event;

/* One field's value, for the functions that work without macros. */
typedef union frec_value {
	uint64_t u;    /* bool, u32, u64, size, addr, and the length of a strn */
	int64_t i;     /* i32, i64, nanos */
	double f;      /* f64 */
	const char *s; /* str, label, and the start of a strn; may be NULL */
} frec_value;

/* With FREC_DISABLE each function is an inline one that does nothing. */
#ifdef FREC_DISABLE
#define FREC_API_ static inline __attribute__((unused))
#define FREC_BODY_(...)     \
	{                   \
		__VA_ARGS__ \
	}
#else
#if defined(__clang__)
#define FREC_API_ __attribute__((visibility("default")))
#else
#define FREC_API_ __attribute__((visibility("default"), noplt))
#endif
#define FREC_BODY_(...) ;
#endif

/* clang-format off */

/* Starts recording. settings is "key=value,..." or NULL; the environment variable FLIGHTREC
 * wins over it. Any thread; not from a signal handler. */
FREC_API_ int frec_start(const char *settings) FREC_BODY_((void)settings; return 0;)

/* Changes settings while recording: all of them, or on failure none. Any thread; not from a
 * signal handler. */
FREC_API_ int frec_configure(const char *settings) FREC_BODY_((void)settings; return 0;)

/* Writes all that the recording still holds to path, as one JFR file, and returns when it is
 * whole. Any thread; not from a signal handler. On failure no file is left. */
FREC_API_ int frec_dump(const char *path) FREC_BODY_((void)path; return 0;)

/* Stores what was emitted and ends the recording, as exit() does. Other threads may go on
 * emitting. Any thread; not from a signal handler. */
FREC_API_ int frec_stop(void) FREC_BODY_(return 0;)

/* Why the calling thread's last failed call failed, or "". Valid until its next failure. */
FREC_API_ const char *frec_error(void) FREC_BODY_(return "";)

/* Defines an event type without macros. fields lists kinds and names, as in "u64 id, str path";
 * the kinds are those of the macros below. The strings are copied, and an identical definition
 * gives the same type. On failure *event is a type that is never enabled; with FREC_DISABLE it is
 * NULL. Any thread, before or after frec_start(); not from a signal handler. */
FREC_API_ int frec_define(const char *name, unsigned flags, const char *fields, frec_event **event)
	FREC_BODY_((void)name; (void)flags; (void)fields; *event = NULL; return 0;)

/* Asks for a dump of the time around now, into the repository, and returns at once. The reason
 * is copied. Async-signal-safe, and keeps errno. */
FREC_API_ void frec_trigger(const char *reason) FREC_BODY_((void)reason;)

/* The next four are async-signal-safe, never wait, and keep errno. They ignore a NULL event. */

/* Whether the event would be recorded now. */
FREC_API_ bool frec_enabled(const frec_event *event) FREC_BODY_((void)event; return false;)

/* Records an event with one value per field, and two (start, length) for a strn. Without fields,
 * values may be NULL. */
FREC_API_ void frec_emit(frec_event *event, const frec_value *values)
	FREC_BODY_((void)event; (void)values;)

/* The start of a timed event, or 0 if it is disabled. */
FREC_API_ frec_ticks frec_begin(const frec_event *event) FREC_BODY_((void)event; return 0;)

/* Records a timed event that lasted from began until now. Does nothing if began is 0. */
FREC_API_ void frec_end(frec_event *event, frec_ticks began, const frec_value *values)
	FREC_BODY_((void)event; (void)began; (void)values;)

/* For an allocator of your own, so that the `heap` setting samples its blocks too. Call the first
 * after handing a block out, and the second before the block can be handed out again. Any thread;
 * not from a signal handler. Both keep errno, never allocate, and ignore NULL. */
FREC_API_ void frec_allocated(const void *block, size_t size) FREC_BODY_((void)block; (void)size;)
FREC_API_ void frec_freed(const void *block) FREC_BODY_((void)block;)

/* frec_emit() for at most four values, which then travel in registers. */
FREC_API_ void frec_emit_few_(frec_event *event, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
	FREC_BODY_((void)event; (void)a; (void)b; (void)c; (void)d;)

#ifdef __cplusplus
}
#endif

/* Field kinds. Each gives its definition, its parameters, and the statement that stores them. */
#define FREC_BOOL(name)  ("bool " #name,  (bool name##_),        FREC_PUT_(u, name##_))
#define FREC_I32(name)   ("i32 " #name,   (int32_t name##_),     FREC_PUT_(i, name##_))
#define FREC_I64(name)   ("i64 " #name,   (int64_t name##_),     FREC_PUT_(i, name##_))
#define FREC_U32(name)   ("u32 " #name,   (uint32_t name##_),    FREC_PUT_(u, name##_))
#define FREC_U64(name)   ("u64 " #name,   (uint64_t name##_),    FREC_PUT_(u, name##_))
#define FREC_F64(name)   ("f64 " #name,   (double name##_),      FREC_PUT_(f, name##_))
/* An amount of bytes; a span of nanoseconds; an address. */
#define FREC_SIZE(name)  ("size " #name,  (uint64_t name##_),    FREC_PUT_(u, name##_))
#define FREC_NANOS(name) ("nanos " #name, (int64_t name##_),     FREC_PUT_(i, name##_))
#define FREC_ADDR(name)  ("addr " #name,  (const volatile void *name##_), \
			  FREC_PUT_(u, FREC_ADDRESS_(name##_)))
/* A string that is copied into each event; one of few values, which is stored once. */
#define FREC_STR(name)   ("str " #name,   (const char *name##_), FREC_PUT_TEXT_(name##_))
#define FREC_LABEL(name) ("label " #name, (const char *name##_), FREC_PUT_TEXT_(name##_))
/* A string given as two arguments, its start and its length in bytes. */
#define FREC_STRN(name)  ("strn " #name,  (const char *name##_, size_t frec_length_##name), \
			  FREC_PUT_TEXT_(name##_) FREC_PUT_(u, frec_length_##name))

/* FREC_EVENT(handle, "dotted.Name", flags, fields...) defines an event with 0 to 16 fields, at
 * file scope. It may stand in a header. A definition that frec_define() refuses stays disabled,
 * and "recctl status" and the recording say why. */
#define FREC_EVENT(handle, name, ...)                                                          \
	FREC_REGISTER_(handle, name, FREC_FIRST_(__VA_ARGS__, 0),                              \
		       "" FREC_EACH_(FREC_TEXT_, __VA_ARGS__))                                 \
	static inline __attribute__((always_inline, unused)) void frec_write_##handle##_(      \
		frec_ticks frec_began, FREC_EACH_(FREC_PARAMS_, __VA_ARGS__) bool frec_timed)  \
	{                                                                                      \
		frec_value frec_values[4 FREC_EACH_(FREC_ROOM_, __VA_ARGS__)];                 \
		frec_value *frec_next = frec_values;                                           \
		bool frec_text = false;                                                        \
		FREC_EACH_(FREC_STORE_, __VA_ARGS__)                                           \
		if (frec_next == frec_values)                                                  \
			frec_next->u = 0;                                                      \
		if (frec_timed)                                                                \
			frec_end(frec_event_##handle##_, frec_began, frec_values);             \
		else if (frec_text || frec_next > frec_values + 4)                             \
			frec_emit(frec_event_##handle##_, frec_values);                        \
		else                                                                           \
			frec_emit_few_(frec_event_##handle##_, frec_values[0].u,               \
				       FREC_VALUE_(1), FREC_VALUE_(2), FREC_VALUE_(3));        \
		__asm__ __volatile__(""); /* A tail call would drop a frame from the stack. */ \
	}                                                                                      \
	enum { frec_flags_##handle##_ = FREC_FIRST_(__VA_ARGS__, 0) }

/* FREC_EMIT(handle, values...) records an event. The values of a disabled event are not
 * evaluated. This macro and the next two are async-signal-safe. */
#define FREC_EMIT(...) FREC_WRITE_(FREC_EMIT_, __VA_ARGS__, false)

/* FREC_BEGIN(handle) gives the start of a timed event; FREC_END(handle, began, values...)
 * records it. */
#define FREC_BEGIN(handle)                                                                     \
	(FREC_MUST_BE_TIMED_(handle), FREC_ON_(handle) ? frec_begin(frec_event_##handle##_) : 0)
#define FREC_END(handle, ...) FREC_WRITE_(FREC_END_, handle, __VA_ARGS__, true)

#define FREC_WRITE_(how, ...) do { how(__VA_ARGS__) } while (0)
#define FREC_EMIT_(handle, ...) if (FREC_ON_(handle)) frec_write_##handle##_(0, __VA_ARGS__);
#define FREC_END_(handle, ...) \
	if (FREC_MUST_BE_TIMED_(handle), FREC_ON_(handle)) frec_write_##handle##_(__VA_ARGS__);
#define FREC_MUST_BE_TIMED_(handle) \
	(void)sizeof(char[(+frec_flags_##handle##_ & +FREC_TIMED) ? 1 : -1])

#ifdef __cplusplus
#define FREC_ADDRESS_(pointer) reinterpret_cast<uintptr_t>(pointer)
#define FREC_BYTE_(event) reinterpret_cast<const unsigned char *>(event)
#else
#define FREC_ADDRESS_(pointer) ((uintptr_t)(pointer))
#define FREC_BYTE_(event) ((const unsigned char *)(event))
#endif

#ifdef FREC_DISABLE
#define FREC_REGISTER_(handle, name, flags, fields) \
	static frec_event *frec_event_##handle##_ __attribute__((unused));
#define FREC_ON_(handle) false
#else
/* The priority defines the event before ordinary constructors can emit it. */
#define FREC_REGISTER_(handle, name, flags, fields)                                            \
	static frec_event *frec_event_##handle##_;                                             \
	static __attribute__((constructor(101))) void frec_register_##handle##_(void)          \
	{                                                                                      \
		frec_define(name, flags, fields, &frec_event_##handle##_);                     \
	}
/* An event's first byte says whether it is enabled. Relaxed: the library checks again. */
#define FREC_ON_(handle) \
	(frec_event_##handle##_ && \
	 __atomic_load_n(FREC_BYTE_(frec_event_##handle##_), __ATOMIC_RELAXED))
#endif

#define FREC_PUT_(member, value) (frec_next++)->member = (value);
#define FREC_PUT_TEXT_(value) frec_text = true; FREC_PUT_(s, value)
#define FREC_VALUE_(n) (frec_next > frec_values + (n) ? frec_values[n].u : 0)
#define FREC_FIRST_(first, ...) first
#define FREC_OPEN_(...) __VA_ARGS__
#define FREC_TEXT_(text, params, store) text ","
#define FREC_PARAMS_(text, params, store) FREC_OPEN_ params,
#define FREC_ROOM_(text, params, store) +2 /* NOLINT(bugprone-macro-parentheses) */
#define FREC_STORE_(text, params, store) store

/* Applies m to each field; the first argument after m is the flags, and is skipped. */
#define FREC_EACH_(m, ...)                                                                     \
	FREC_PICK_(__VA_ARGS__, FREC_AT_MOST_16_FIELDS_, FREC_16_, FREC_15_, FREC_14_,         \
		   FREC_13_, FREC_12_, FREC_11_, FREC_10_, FREC_9_, FREC_8_, FREC_7_, FREC_6_, \
		   FREC_5_, FREC_4_, FREC_3_, FREC_2_, FREC_1_, FREC_0_, 0)(m, __VA_ARGS__)
#define FREC_PICK_(x, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, pick, ...) pick
/* NOLINTBEGIN(bugprone-macro-parentheses): m and f together form a macro call. */
#define FREC_0_(m, x)
#define FREC_1_(m, x, f) m f
#define FREC_2_(m, x, f, ...) m f FREC_1_(m, x, __VA_ARGS__)
#define FREC_3_(m, x, f, ...) m f FREC_2_(m, x, __VA_ARGS__)
#define FREC_4_(m, x, f, ...) m f FREC_3_(m, x, __VA_ARGS__)
#define FREC_5_(m, x, f, ...) m f FREC_4_(m, x, __VA_ARGS__)
#define FREC_6_(m, x, f, ...) m f FREC_5_(m, x, __VA_ARGS__)
#define FREC_7_(m, x, f, ...) m f FREC_6_(m, x, __VA_ARGS__)
#define FREC_8_(m, x, f, ...) m f FREC_7_(m, x, __VA_ARGS__)
#define FREC_9_(m, x, f, ...) m f FREC_8_(m, x, __VA_ARGS__)
#define FREC_10_(m, x, f, ...) m f FREC_9_(m, x, __VA_ARGS__)
#define FREC_11_(m, x, f, ...) m f FREC_10_(m, x, __VA_ARGS__)
#define FREC_12_(m, x, f, ...) m f FREC_11_(m, x, __VA_ARGS__)
#define FREC_13_(m, x, f, ...) m f FREC_12_(m, x, __VA_ARGS__)
#define FREC_14_(m, x, f, ...) m f FREC_13_(m, x, __VA_ARGS__)
#define FREC_15_(m, x, f, ...) m f FREC_14_(m, x, __VA_ARGS__)
#define FREC_16_(m, x, f, ...) m f FREC_15_(m, x, __VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format on */

#endif
