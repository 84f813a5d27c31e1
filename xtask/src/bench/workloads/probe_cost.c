/* Prints the median nanoseconds of each operation, in batches that fit a ring. */
#include <ringscope.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 41, BATCH = 40000 };

RS_COUNTER(first, "bench", "first", 0);
RS_COUNTER(second, "bench", "second", 0);
RS_COUNTER(third, "bench", "third", 0);
RS_COUNTER(fourth, "bench", "fourth", 0);
static uint64_t words[4];

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

#define MEASURE(label, operations, body)                          \
    do {                                                          \
        double ns[BATCHES];                                       \
        for (int batch = 0; batch < BATCHES; batch++) {           \
            double start = now_ns();                              \
            for (int i = 0; i < BATCH; i++) {                     \
                body;                                             \
            }                                                     \
            ns[batch] = (now_ns() - start) / BATCH / operations;  \
            usleep(5000);                                         \
        }                                                         \
        qsort(ns, BATCHES, sizeof *ns, compare);                  \
        printf(label ": %f\n", ns[BATCHES / 2]);                  \
    } while (0)

#define ADD(counter) rs_counter_add(&counter, 1)
#define ATOMIC(index) __atomic_fetch_add(&words[index], 1, __ATOMIC_RELAXED)

int main(void)
{
    MEASURE("one counter", 1, ADD(first));
    MEASURE("one atomic", 1, ATOMIC(0));
    MEASURE("four counters", 4, ADD(first); ADD(second); ADD(third); ADD(fourth));
    MEASURE("four atomics", 4, ATOMIC(0); ATOMIC(1); ATOMIC(2); ATOMIC(3));
    MEASURE("region", 1, rs_region_enter("bench", "region"); rs_region_leave());
#ifdef __x86_64__
    MEASURE("timestamp", 1, __builtin_ia32_rdtsc());
#else
    MEASURE("timestamp", 1, now_ns());
#endif
    return 0;
}
