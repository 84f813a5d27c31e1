// A loop with a period of 10 ms, and a planted reason for it to be late: `late MODE [ARGUMENT...]`.
//
// Everything runs on the last CPU, and for a bounded time. With privilege, the threads take
// real-time priorities, so that other work on the machine does not outweigh what was planted.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MS = 1000000, PERIOD = 10 * MS, FAULT = 80 * MS, CYCLES = 60, CYCLES_PER_FAULT = 20 };

static pthread_mutex_t lock;
static sem_t start_hog, start_holder, held;
static int to_next, from_next, file;

static long long read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long now(void) { return read_clock(CLOCK_MONOTONIC); }

// By the thread's own time, so that other tasks cannot take a share of what is planted.
__attribute__((noinline)) void compute(long long ns) {
    long long end = read_clock(CLOCK_THREAD_CPUTIME_ID) + ns;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 20000; i++) {}
}

static void become(const char *name, int priority) {
    prctl(PR_SET_NAME, name);
    struct sched_param param = {.sched_priority = priority};
    sched_setscheduler(0, priority ? SCHED_FIFO : SCHED_OTHER, &param);
}

static void pin_to_last_cpu(void) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++) CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static void *hog(void *priority) {
    become("hog", (long)priority);
    while (sem_wait(&start_hog) == 0) compute(FAULT);
    return NULL;
}

static void *holder(void *unused) {
    become("holder", 10);
    while (sem_wait(&start_holder) == 0) {
        pthread_mutex_lock(&lock);
        sem_post(&held);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void start(void *(*run)(void *), long argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, run, (void *)argument);
}

static void ask(char byte) {
    if (write(to_next, &byte, 1) != 1 || read(from_next, &byte, 1) != 1) _exit(1);
}

// Starts a process that answers each byte once the stage behind it has. The last stage computes
// for long if the byte is set.
static void add_stage(const char *name) {
    int requests[2], replies[2];
    if (pipe(requests) || pipe(replies)) exit(1);
    if (fork() == 0) {
        become(name, 30);
        close(requests[1]);
        for (char byte; read(requests[0], &byte, 1) == 1;) {
            if (to_next) ask(byte);
            else if (byte) compute(FAULT);
            if (write(replies[1], &byte, 1) != 1) break;
        }
        _exit(0);
    }
    if (to_next) close(to_next);
    to_next = requests[1];
    from_next = replies[0];
}

static void cycle(const char *mode, char is_faulty) {
    if (!strcmp(mode, "pipes")) {
        ask(is_faulty);
    } else if (!is_faulty) {
        compute(MS / 10);
    } else if (!strcmp(mode, "hog")) {
        sem_post(&start_hog);
    } else if (!strcmp(mode, "lock")) {
        sem_post(&start_holder);
        sem_wait(&held);
        sem_post(&start_hog);
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    } else if (!strcmp(mode, "fsync")) {
        // Large writes, so that the disk's time outweighs the file system's. No disk is too fast.
        static char block[1 << 20] __attribute__((aligned(4096))) = {1};
        for (long long end = now() + FAULT; now() < end;)
            if (pwrite(file, block, sizeof block, 0) < 0 || fsync(file) < 0) exit(1);
    } else if (!strcmp(mode, "compute")) {
        compute(FAULT);
    }
}

// Two tasks that never sleep, and take turns.
static int share_cpu(void) {
    struct sched_param param = {.sched_priority = 30};
    sched_setscheduler(0, SCHED_RR, &param);
    prctl(PR_SET_NAME, fork() ? "left" : "right");
    compute(250 * MS);
    wait(NULL);
    return 0;
}

// Runs a command, and takes its CPU away a few times until it ends.
static int disturb(char **command) {
    if (fork() == 0) return execvp(command[0], command);
    become("hog", 50);
    int status;
    for (int burst = 0; burst < 20; burst++) {
        usleep(400000);
        if (waitpid(-1, &status, WNOHANG) > 0) return status != 0;
        compute(FAULT);
    }
    return wait(&status) < 0 || status != 0;
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "quiet";
    pin_to_last_cpu();
    if (!strcmp(mode, "pinned")) return share_cpu();
    if (!strcmp(mode, "beside")) return disturb(argv + 2);
    sem_init(&start_hog, 0, 0);
    sem_init(&start_holder, 0, 0);
    sem_init(&held, 0, 0);
    if (!strcmp(mode, "hog")) start(hog, 50);
    if (!strcmp(mode, "lock")) {
        pthread_mutexattr_t kind;
        pthread_mutexattr_init(&kind);
        if (argc > 2 && !strcmp(argv[2], "inherit"))
            pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
        pthread_mutex_init(&lock, &kind);
        start(hog, 20);
        start(holder, 0);
    }
    if (!strcmp(mode, "fsync")) {
        file = open(argv[2], O_CREAT | O_WRONLY, 0600);
        fcntl(file, F_SETFL, O_DIRECT);
    }
    if (!strcmp(mode, "pipes")) {
        add_stage("last");
        add_stage("middle");
    }
    become("control-loop", 30);
    long long due = now();
    for (int index = 0; index < CYCLES; index++) {
        while (due <= now()) due += PERIOD;
        struct timespec time = {due / 1000000000, due % 1000000000};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
        cycle(mode, index % CYCLES_PER_FAULT == CYCLES_PER_FAULT / 2);
    }
    return 0;
}
