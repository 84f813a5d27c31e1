// "inherited show" prints all that a process inherits. "inherited odd COMMAND..." first gives each of
// those things an unusual value, and "inherited plain COMMAND..." resets the signals.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { REPORT_FD = 9 };

// The system calls reach the signals that the C library keeps for itself.
static void set_signals(void (*handler)(int), unsigned long blocked) {
    unsigned long action[8] = {(unsigned long)handler};
    for (int signal = 1; signal <= 64; signal++) syscall(SYS_rt_sigaction, signal, action, NULL, 8);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, 8);
}

static void lower_limit(int resource, rlim_t soft) {
    struct rlimit limit;
    getrlimit(resource, &limit);
    if (soft < limit.rlim_cur) limit.rlim_cur = soft;
    setrlimit(resource, &limit);
}

static void make_odd(void) {
    cpu_set_t cpus;
    set_signals(SIG_IGN, 1ul << (SIGUSR1 - 1) | 1ul << (SIGPIPE - 1) | 7ul << 31);
    lower_limit(RLIMIT_NOFILE, 300);
    lower_limit(RLIMIT_MEMLOCK, 4 << 20);
    lower_limit(RLIMIT_STACK, 4 << 20);
    umask(0137);
    CPU_ZERO(&cpus);
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++) CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1);
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    prctl(PR_SET_TIMERSLACK, 77777);
    personality(ADDR_NO_RANDOMIZE);
    dup2(REPORT_FD, 40);
    for (int fd = 0; fd < 3; fd++) close(fd);
}

static void show_lines(const char *path, const char *const *prefixes) {
    char line[4096];
    FILE *file = fopen(path, "r");
    while (fgets(line, sizeof line, file))
        for (const char *const *prefix = prefixes; *prefix; prefix++)
            if (!strncmp(line, *prefix, strlen(*prefix))) dprintf(REPORT_FD, "%s", line);
    fclose(file);
}

static void show(void) {
    for (int fd = 0; fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) >= 0) dprintf(REPORT_FD, "descriptor %d: %x\n", fd, fcntl(fd, F_GETFL));
    show_lines("/proc/self/status",
               (const char *[]){"Umask", "Uid", "Gid", "Groups", "SigPnd", "SigBlk", "SigIgn", "Cap",
                                "NoNewPrivs", "THP", "Cpus_allowed", "Mems_allowed", NULL});
    show_lines("/proc/self/limits", (const char *[]){"Max", NULL});
    dprintf(REPORT_FD, "nice %d, policy %d, slack %d, personality %x, session %d, group %d\n",
            getpriority(PRIO_PROCESS, 0), sched_getscheduler(0), prctl(PR_GET_TIMERSLACK),
            personality(0xffffffff), getsid(0), getpgrp());
    for (char **variable = environ; *variable; variable++) dprintf(REPORT_FD, "%s\n", *variable);
}

int main(int argc, char **argv) {
    if (argc == 2) return show(), 0;
    dup2(1, REPORT_FD);
    if (!strcmp(argv[1], "odd")) make_odd();
    else set_signals(SIG_DFL, 0);
    execvp(argv[2], argv + 2);
    return 127;
}
