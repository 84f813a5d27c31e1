/* Uses the probe library in the way that its argument names. */
#define _GNU_SOURCE
#include <pthread.h>
#include <ringscope.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

RS_COUNTER(items, "test", "items", 0);

static void *add_one(void *result)
{
    RS_REGION("test", "thread");
    rs_counter_add(&items, 1);
    return result;
}

static void run_threads(int count)
{
    while (count--) {
        pthread_t thread;
        pthread_create(&thread, NULL, add_one, NULL);
        pthread_join(thread, NULL);
    }
}

/* The parent counts 1 + 2, and its child 10, and then 100 as another program. */
static void fork_and_exec(char *program)
{
    RS_REGION("test", "around");
    rs_counter_add(&items, 1);
    if (fork() == 0) {
        rs_counter_add(&items, 10);
        execl(program, program, "hundred", (char *)NULL);
    }
    wait(NULL);
    rs_counter_add(&items, 2);
}

/* Adds each number on standard input within a region, and echoes it. */
static void serve(void)
{
    int amount;
    RS_REGION("test", "serve");
    while (scanf("%d", &amount) == 1) {
        rs_region_enter("test", "request");
        rs_counter_add(&items, amount);
        rs_region_leave();
        printf("added %d\n", amount);
        fflush(stdout);
    }
}

/* Writes noise over the library's memory, from `skip` bytes into each mapping, while using it. */
static void scribble(unsigned long skip)
{
    char line[256];
    unsigned long start, end, noise = skip + 1;
    for (int round = 0; round < 8; round++) {
        FILE *maps = fopen("/proc/self/maps", "r");
        run_threads(2);
        add_one(NULL);
        while (fgets(line, sizeof line, maps)) {
            if (!strstr(line, "memfd:ringscope") || sscanf(line, "%lx-%lx", &start, &end) != 2)
                continue;
            for (start += skip; start < end; start += 4) {
                noise = noise * 6364136223846793005 + 1442695040888963407;
                /* Small numbers get past more checks. */
                *(volatile unsigned *)start = noise >> (round % 2 ? 32 : 61);
            }
        }
        fclose(maps);
        usleep(5000);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    int number = argc > 2 ? atoi(argv[2]) : 0;

    if (!strcmp(mode, "killed")) {
        rs_region_enter("test", "doomed");
        rs_counter_add(&items, 7);
        raise(SIGKILL);
    } else if (!strcmp(mode, "fork")) {
        fork_and_exec(argv[0]);
    } else if (!strcmp(mode, "hundred")) {
        rs_counter_add(&items, 100);
    } else if (!strcmp(mode, "serve")) {
        serve();
    } else if (!strcmp(mode, "threads")) {
        run_threads(number);
    } else if (!strcmp(mode, "daemon")) {
        for (int fd = 3; fd < 1024; fd++)
            close(fd);
        run_threads(3);
    } else if (!strcmp(mode, "names")) {
        for (int i = 0; i < number; i++) {
            char name[16];
            sprintf(name, "name%d", i);
            RS_REGION("test", name);
        }
    } else if (!strcmp(mode, "slow")) {
        rs_region_enter("test", "slow");
        usleep(20000);
        rs_region_leave();
        getchar();
    } else if (!strcmp(mode, "scribble")) {
        scribble(number);
    }
    return 0;
}
