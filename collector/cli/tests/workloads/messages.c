// Two threads pass a message N times, and then sleep for good. Prints, for each, its id and how
// often the kernel says that it left a CPU.
//
// The threads belong to a child that outlives this process, so that they switch no more before the
// recording ends. Its id is printed first, and the caller kills it.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int pipes[2][2], tids[2];
static long rounds;

static void *pass(void *argument) {
    long side = (long)argument;
    char message = 0;
    for (long i = 0; i < rounds; i++) {
        if (side == 0 && write(pipes[1][1], &message, 1) != 1) exit(1);
        if (read(pipes[side][0], &message, 1) != 1) exit(1);
        if (side == 1 && write(pipes[0][1], &message, 1) != 1) exit(1);
    }
    pid_t tid = gettid();
    if (write(tids[1], &tid, sizeof tid) != sizeof tid) exit(1);
    sigset_t none;
    sigemptyset(&none);
    sigsuspend(&none);
    return NULL;
}

// Adds up the numbers that `format` finds in the lines of one of a thread's files.
static long sum_of(pid_t pid, pid_t tid, const char *name, const char *format) {
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    FILE *file = fopen(path, "r");
    if (!file) exit(1);
    long sum = 0, number;
    while (fgets(line, sizeof line, file))
        if (sscanf(line, format, &number) == 1) sum += number;
    fclose(file);
    return sum;
}

int main(int argc, char **argv) {
    if (argc != 2 || pipe(pipes[0]) || pipe(pipes[1]) || pipe(tids)) return 1;
    rounds = atol(argv[1]);
    pid_t child = fork();
    if (child == 0) {
        close(1);
        close(2);
        alarm(120);
        pthread_t thread;
        for (long side = 0; side < 2; side++) pthread_create(&thread, NULL, pass, (void *)side);
        for (;;) pause();
    }
    printf("%d\n", child);
    for (int i = 0; i < 2; i++) {
        pid_t tid;
        if (read(tids[0], &tid, sizeof tid) != sizeof tid) return 1;
        // The kernel names a thread's system call only once the thread has left its CPU.
        while (sum_of(child, tid, "syscall", "%ld") != SYS_rt_sigsuspend) usleep(1000);
        long switches = sum_of(child, tid, "status", "voluntary_ctxt_switches: %ld") +
                        sum_of(child, tid, "status", "nonvoluntary_ctxt_switches: %ld");
        printf("%d %ld\n", tid, switches);
    }
    return 0;
}
