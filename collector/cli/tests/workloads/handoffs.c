/*
 * Two threads that hand a byte back and forth. Each argument, or else each line of input, is a
 * number of round trips. After them the first thread takes the name "mark-TOTAL" for one sleep.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static int there[2], back[2];

static void *echo(void *unused)
{
    char byte;
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) {
    }
    return unused;
}

static void run(long trips)
{
    static long total;
    char byte = 0, mark[32];
    for (long trip = 0; trip < trips; trip++)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
            exit(1);
    total += trips;
    snprintf(mark, sizeof mark, "mark-%ld", total);
    prctl(PR_SET_NAME, mark);
    usleep(2000);
    prctl(PR_SET_NAME, "handoffs");
    printf("done %ld.\n", total);
}

int main(int argc, char **argv)
{
    pthread_t second;
    setlinebuf(stdout);
    if (pipe(there) || pipe(back) || pthread_create(&second, NULL, echo, NULL))
        return 1;
    printf("ready %d\n", getpid());
    for (int index = 1; index < argc; index++)
        run(atol(argv[index]));
    for (long trips; argc == 1 && scanf("%ld", &trips) == 1;)
        run(trips);
    close(there[1]);
    return pthread_join(second, NULL);
}
