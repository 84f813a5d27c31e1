/* Passes and returns every kind of number, and prints the bits. */
#include <complex.h>
#include <errno.h>
#include <fcntl.h>
#include <immintrin.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#define APART static __attribute__((noipa))

APART double eight(double a, double b, double c, double d, double e, double f, double g, double h)
{
    return a / b + c / d + e / f + g / h;
}

APART long six(long a, long b, long c, long d, long e, long f)
{
    return a + 3 * b + 5 * c + 7 * d + 11 * e + 13 * f;
}

APART double variadic(int count, ...)
{
    double sum = 0;
    va_list numbers;
    va_start(numbers, count);
    while (count--)
        sum = sum / 3 + va_arg(numbers, double);
    va_end(numbers);
    return sum;
}

APART long double extended(long double x) { return x / 3; }
APART double complex turned(double complex z) { return z * I / 7; }
APART __int128 wide(__int128 x) { return x * x; }
APART int fail(void) { return errno = EXDEV, -1; }

APART __attribute__((target("avx"))) __m256d divided(__m256d a, __m256d b)
{
    return _mm256_div_pd(a, b);
}

/* The first hook of a thread does the most work. */
static __attribute__((target("avx"), no_instrument_function)) void *vectors(void *out)
{
    errno = EDOM;
    _mm256_storeu_pd(out, divided((__m256d){1, 2, 4, 5}, (__m256d){3, 7, 9, 11}));
    ((double *)out)[4] = errno;
    return out;
}

int main(void)
{
    double sum = 0, lanes[5] = {0};
    for (int i = 1; i < 1000; i++) {
        double complex z = turned(i + 2 * I);
        sum += eight(i, 3, i, 7, i, 11, i, 13) + variadic(3, sum / 1e9, 0.1, 0.7) + creal(z) + cimag(z);
        sum += six(i, 2, 3, 4, 5, 6) + extended(i) + (long)(wide((__int128)i << 40) >> 64);
        sum += fail() * errno;
        if (i % 10 == 0 && __builtin_cpu_supports("avx"))
            vectors(lanes);
    }
    if (__builtin_cpu_supports("avx")) {
        pthread_t thread;
        pthread_create(&thread, NULL, vectors, lanes);
        pthread_join(thread, NULL);
    }
    printf("%a %a %a %a %a %a\n", sum, lanes[0], lanes[1], lanes[2], lanes[3], lanes[4]);
    printf("next descriptor: %d\n", open("/dev/null", O_RDONLY));
    return 0;
}
