/* Counters, timers, gauges, regions and marks for programs that ringscope records.
 *
 * Link with libringscope.a or -lringscope. Nothing has to be set up, and until a recorder is
 * present each call is one predictable branch, and rs_counter_add two. Every function may be called
 * from any thread and from a signal handler. Names that end in an underscore are not for programs
 * to use.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef RINGSCOPE_H
#define RINGSCOPE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rs_site_ {
    const char *category;
    const char *name;
    int per_thread;
    intptr_t key;
};

typedef struct { struct rs_site_ site_; } rs_counter;
typedef struct { struct rs_site_ site_; } rs_timer;
typedef struct { struct rs_site_ site_; } rs_gauge;

/* Each of these defines a static variable, in a file or in a function. Variables with the same
 * category and name are one. If per_thread is not 0, each thread's share is reported too. */
#define RS_COUNTER(var, category, name, per_thread) RS_SITE_(rs_counter, var, category, name, per_thread)
#define RS_TIMER(var, category, name, per_thread) RS_SITE_(rs_timer, var, category, name, per_thread)
#define RS_GAUGE(var, category, name) RS_SITE_(rs_gauge, var, category, name, 0)

#define RS_SITE_(type, var, category, name, per_thread) \
    static type var __attribute__((unused)) = {{category, name, per_thread, RS_UNSET_}}
/* Added to an address, an offset or itself, it gives a negative number. */
#define RS_UNSET_ (INTPTR_MIN / 2)
#define RS_INLINE_ static __inline__ __attribute__((always_inline, no_instrument_function, unused))

extern const uint32_t *rs_state_;
/* Points to all ones, or to zero in a child whose counters are still its parent's. */
extern const intptr_t *const rs_own_mask_;
intptr_t rs_counter_add_(rs_counter *counter, uint64_t amount);
void rs_timer_start_(rs_timer *timer);
void rs_timer_stop_(rs_timer *timer);
void rs_gauge_set_(rs_gauge *gauge, double value);
void rs_region_enter_(const char *category, const char *name);
void rs_region_leave_(void);
void rs_mark_(const char *category, const char *name);

/* The address of this thread's counters. */
static __thread intptr_t rs_block_ __attribute__((unused)) = RS_UNSET_;

#define RS_ENABLED_() \
    __builtin_expect(__atomic_load_n(__atomic_load_n(&rs_state_, __ATOMIC_RELAXED), __ATOMIC_RELAXED) != 0, 0)

/* Adds to a counter. A thread that has found its counters goes on adding without a look at the flag. */
RS_INLINE_ void rs_counter_add(rs_counter *counter, uint64_t amount)
{
    intptr_t address = rs_block_ + __atomic_load_n(&counter->site_.key, __ATOMIC_RELAXED);
    if (__builtin_expect((address & __atomic_load_n(rs_own_mask_, __ATOMIC_RELAXED)) > 0, 1)) {
        uint64_t *word = (uint64_t *)address;
#ifdef __x86_64__
        /* One instruction, so that a signal cannot split it. */
        __asm__ __volatile__("{addq %1, %0|add %0, %1}" : "+m"(*word) : "r"(amount) : "cc");
#else
        __atomic_store_n(word, __atomic_load_n(word, __ATOMIC_RELAXED) + amount, __ATOMIC_RELAXED);
#endif
    } else if (RS_ENABLED_()) {
        rs_block_ = rs_counter_add_(counter, amount);
    }
}

/* Starts an interval on this thread. Of nested intervals, only the outermost counts. */
RS_INLINE_ void rs_timer_start(rs_timer *timer)
{
    if (RS_ENABLED_())
        rs_timer_start_(timer);
}

/* Ends the interval that this thread started. */
RS_INLINE_ void rs_timer_stop(rs_timer *timer)
{
    if (RS_ENABLED_())
        rs_timer_stop_(timer);
}

/* Sets a level, such as the length of a queue. */
RS_INLINE_ void rs_gauge_set(rs_gauge *gauge, double value)
{
    if (RS_ENABLED_())
        rs_gauge_set_(gauge, value);
}

/* Enters a region of this thread. Regions nest. The strings are copied. */
RS_INLINE_ void rs_region_enter(const char *category, const char *name)
{
    if (RS_ENABLED_())
        rs_region_enter_(category, name);
}

/* Leaves this thread's innermost region. */
RS_INLINE_ void rs_region_leave(void)
{
    if (RS_ENABLED_())
        rs_region_leave_();
}

/* Marks this moment on the thread's track. The strings are copied. */
RS_INLINE_ void rs_mark(const char *category, const char *name)
{
    if (RS_ENABLED_())
        rs_mark_(category, name);
}

/* Enters a region that ends with the enclosing block, also by a C++ exception. */
#define RS_REGION(category, name)                                                   \
    __attribute__((cleanup(rs_region_cleanup_), unused)) int RS_JOIN_(rs_region_, __COUNTER__) = \
        (rs_region_enter(category, name), 0)

#define RS_JOIN_(a, b) RS_PASTE_(a, b)
#define RS_PASTE_(a, b) a##b

RS_INLINE_ void rs_region_cleanup_(int *variable)
{
    (void)variable;
    rs_region_leave();
}

#ifdef __cplusplus
}
#endif

#endif
