/* For argv[1] seconds, two threads pass a byte back and forth 22 times in each millisecond. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { TRIPS_PER_MS = 22 };

static int there[2], back[2];

static void *echo(void *unused)
{
    char byte;
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) {
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    struct timespec next;
    char byte = 0;
    if (argc != 2 || pipe(there) || pipe(back) || pthread_create(&thread, NULL, echo, NULL))
        return 1;
    clock_gettime(CLOCK_MONOTONIC, &next);
    for (long ms = atol(argv[1]) * 1000; ms > 0; ms--) {
        for (int trip = 0; trip < TRIPS_PER_MS; trip++) {
            if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
                return 1;
        }
        next.tv_sec += (next.tv_nsec + 1000000) / 1000000000;
        next.tv_nsec = (next.tv_nsec + 1000000) % 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
    return 0;
}
