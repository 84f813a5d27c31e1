/* Leaves functions in every way but by returning, as its argument says. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART static __attribute__((noipa))
/* Keeps the call before it from being a tail call. */
#define AND_RETURN() __asm__ volatile("")

static sigjmp_buf target;
static volatile sig_atomic_t signals, jumps_out;

APART void leaf(void) {}
APART void jumper(void) { siglongjmp(target, 1); }
APART void middle(void) { jumper(); AND_RETURN(); }

/* Its frame reaches below those of the calls that were left. */
APART void roomy(void)
{
    volatile char room[200];
    room[0] = 0;
    (void)room;
}

APART void catcher(void)
{
    for (volatile int i = 0; i < 3; i++)
        if (!sigsetjmp(target, 0))
            middle();
    roomy();
    AND_RETURN();
}

APART void tail_callee(void) { leaf(); AND_RETURN(); }
APART void tail_caller(void) { tail_callee(); }

static inline __attribute__((always_inline)) void inlined(void) { leaf(); }
APART void host(void) { inlined(); inlined(); AND_RETURN(); }

APART void handler(int number)
{
    (void)number;
    signals++;
    if (jumps_out)
        siglongjmp(target, 1);
}

APART void interrupted(void) { raise(SIGUSR1); leaf(); AND_RETURN(); }

/* `stack` is in the main thread's stack, which lies above this thread's. */
APART void *on_other_stack(void *stack)
{
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = 1 << 16}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    interrupted();
    return NULL;
}

/* Many of the signals arrive within a hook. */
APART void storm(void)
{
    signal(SIGALRM, handler);
    if (!sigsetjmp(target, 1))
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (signals < 200)
        leaf();
    signal(SIGALRM, SIG_IGN);
}

APART void forker(void)
{
    if (fork() == 0)
        leaf();
    else
        wait(NULL);
    AND_RETURN();
}

APART void use_plugin(const char *path, const char *name)
{
    void *plugin = dlopen(path, RTLD_NOW);
    ((void (*)(void))dlsym(plugin, name))();
    dlclose(plugin);
}

APART void last(void) {}

int main(int argc, char **argv)
{
    const char *mode = argv[argc - 1];
    char stack[1 << 16];
    pthread_t thread;

    if (!strcmp(mode, "longjmp")) {
        catcher();
    } else if (!strcmp(mode, "tail")) {
        tail_caller();
    } else if (!strcmp(mode, "inline")) {
        host();
    } else if (!strcmp(mode, "altstack")) {
        pthread_create(&thread, NULL, on_other_stack, stack);
        pthread_join(thread, NULL);
    } else if (!strncmp(mode, "storm", 5)) {
        jumps_out = !strcmp(mode, "storm-jump");
        storm();
        printf("%d\n", signals);
    } else if (!strcmp(mode, "fork")) {
        forker();
    } else if (!strcmp(mode, "dlopen")) {
        use_plugin("./f.so", "f");
        use_plugin("./d.so", "d");
    }
    last();
    return 0;
}
