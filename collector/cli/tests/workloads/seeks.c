// Makes an exact number of recognisable system calls: lseek on descriptor 777, with offsets that
// count up from 0.
//
// It follows its arguments, or else the lines of its input. "N" makes N calls; "old:N" has a thread
// that was there from the start make them, "new:N" a new thread, and "child:N" a new process.
// After each it prints "done TOTAL".
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static long total, count;
static sem_t asked, answered;

__attribute__((noinline)) long seek_once(long serial) {
    lseek(777, serial, SEEK_SET);
    return serial;
}

static void *seek(void *unused) {
    for (long i = 0; i < count; i++) seek_once(total + i);
    return unused;
}

static void *old_thread(void *unused) {
    for (;;) {
        while (sem_wait(&asked)) {}
        seek(NULL);
        sem_post(&answered);
    }
    return unused;
}

static void follow(const char *order) {
    const char *colon = strchr(order, ':');
    count = atol(colon ? colon + 1 : order);
    if (!strncmp(order, "old", 3)) {
        sem_post(&asked);
        while (sem_wait(&answered)) {}
    } else if (!strncmp(order, "new", 3)) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, seek, NULL)) exit(1);
        pthread_join(thread, NULL);
    } else if (!strncmp(order, "child", 5)) {
        pid_t child = fork();
        if (child < 0) exit(1);
        if (child == 0) seek(NULL), _exit(0);
        waitpid(child, NULL, 0);
    } else {
        seek(NULL);
    }
    total += count;
    printf("done %ld.\n", total);
    fflush(stdout);
}

int main(int argc, char **argv) {
    pthread_t thread;
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    pthread_create(&thread, NULL, old_thread, NULL);
    printf("ready %d\n", getpid());
    fflush(stdout);
    for (int i = 1; i < argc; i++) follow(argv[i]);
    for (char line[64]; argc == 1 && fgets(line, sizeof line, stdin);) follow(line);
    return 0;
}
