#include <stdio.h>
#include <time.h>

static __attribute__((noipa)) int fib(int n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

/* It times itself, so that no tool's start and stop count. */
__attribute__((no_instrument_function)) int main(void)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    int result = fib(32);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%d elapsed: %.0f\n", result, (end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec));
    return 0;
}
