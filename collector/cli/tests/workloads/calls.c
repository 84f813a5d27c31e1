/* Calls that end in every way a compiler can make them end. Build it with -O2. */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static volatile int sink;
static jmp_buf escape;

APART void leaf(void) { sink++; }

APART void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    sink++;
}

APART void jumper(int n)
{
    if (n % 2)
        longjmp(escape, 1);
    sink++;
}

APART static void hidden(void)
{
    leaf();
    sink++;
}

static void (*volatile pointer)(void) = hidden;

APART void tail_direct(void) { hidden(); }
APART void tail_pointer(void) { pointer(); }
APART static int order(const void *a, const void *b)
{
    leaf();
    return *(const int *)a - *(const int *)b;
}
APART void tail_library(int *pair) { qsort(pair, 2, sizeof *pair, order); }

APART int choose(int n)
{
    switch (n % 6) {
    case 0: return sink + 3;
    case 1: return sink * 7;
    case 2: return sink ^ 11;
    case 3: return sink / 13;
    case 4: return sink << 2;
    case 5: return sink - 17;
    }
    return 0;
}

/* Its loop begins at its first instruction. */
APART void spin(volatile int *left)
{
    while (--*left > 0) {}
}

static void *take_turns(void *rounds)
{
    for (long i = 0; i < (long)rounds; i++) {
        leaf();
        sched_yield();
    }
    return NULL;
}

/* Siblings that switch to each other, and end one after the other. */
static void siblings(void)
{
    for (long child = 1; child <= 8; child++)
        if (!fork()) {
            pthread_t thread;
            pthread_create(&thread, NULL, take_turns, (void *)(child * 3));
            take_turns((void *)(child * 7));
            pthread_join(thread, NULL);
            exit(0);
        }
    while (wait(NULL) > 0) {}
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    if (!strcmp(mode, "siblings")) {
        siblings();
    } else if (!strcmp(mode, "storm")) {
        for (int i = 0; i < 50000; i++)
            leaf();
    } else if (!strcmp(mode, "lines")) {
        char line[16];
        for (puts("ready"), fflush(stdout); fgets(line, sizeof line, stdin); fflush(stdout)) {
            tail_direct();
            printf("did %s", line);
        }
    } else {
        for (volatile int i = 0; i < 10; i++) {
            int pair[] = {2, 1}, left = 5;
            descend(100);
            if (!setjmp(escape))
                jumper(i);
            tail_direct();
            tail_pointer();
            tail_library(pair);
            choose(i);
            spin(&left);
        }
    }
    puts("done");
}
