// Spends 70% of its time under one caller of `spin` and 30% under another.
// The argument is the CPU time to use, in milliseconds. -DSPIN=name renames `spin`.
#include <stdlib.h>
#include <time.h>

#ifndef SPIN
#define SPIN spin
#endif
#define KEPT __attribute__((noipa))

static volatile unsigned long sink, unit; // A unit that varies keeps the loop out of step with a clock.

static inline __attribute__((always_inline)) void step(unsigned long i) { sink = sink * 31 + i; }

KEPT void SPIN(unsigned long count) {
    for (unsigned long i = 0; i < count; i++) step(i);
}

// The store after each call keeps it from becoming a jump.
KEPT void seventy(void) { SPIN(7 * unit); sink++; }
KEPT void thirty(void) { SPIN(3 * unit); sink++; }

KEPT void run(long milliseconds) {
    clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
    while (clock() < end) {
        for (int round = 0; round < 4; round++) {
            unit = 5000 + (unit * 4001 + 7919) % 10007, seventy();
            thirty();
        }
    }
}

int main(int count, char **arguments) {
    run(count > 1 ? atol(arguments[1]) : 100);
    return 0;
}
