/* Works on CPU 0, spends half a second on CPU 1, asleep if it has an argument, and comes back. */
#define _GNU_SOURCE
#include <sched.h>
#include <time.h>
#include <unistd.h>

static long now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void work_on(int cpu, long length_ms)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus))
        _exit(1);
    for (long end_ms = now_ms() + length_ms; now_ms() < end_ms;) {
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    work_on(0, 20);
    work_on(1, argc > 1 ? 0 : 500);
    usleep(argc > 1 ? 500000 : 0);
    work_on(0, 20);
}
