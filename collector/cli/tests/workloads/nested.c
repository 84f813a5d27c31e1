// Spends a third of a second of CPU time in `inner`, which `outer` calls.
#include <time.h>

static volatile unsigned long sum;

__attribute__((noinline)) void inner(void) {
    for (int i = 0; i < 1000000; i++) sum += i;
}

__attribute__((noinline)) void outer(void) {
    while (clock() < CLOCKS_PER_SEC / 3) inner();
}

int main(void) {
    outer();
    return sum == 0;
}
