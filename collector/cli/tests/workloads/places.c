// Uses CPU time in places where stacks are hard to get. The first argument says where.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define FOR_A_WHILE for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)

static volatile unsigned long sink;

KEPT void burn(void) {
    FOR_A_WHILE for (int i = 0; i < 200000; i++) sink++;
}

// 40 KiB of stack in 10 frames.
KEPT void descend(int levels) {
    volatile char room[4096];
    room[0] = 1;
    if (levels > 1) descend(levels - 1); else burn();
    sink += room[0];
}

KEPT void on_signal(int number) { burn(); sink += number; }
KEPT void *worker(void *unused) { burn(); return unused; }

KEPT void read_clock(void) {
    struct timespec now;
    FOR_A_WHILE for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

KEPT void read_zeros(void) {
    static char zeros[1 << 20];
    int file = open("/dev/zero", O_RDONLY);
    FOR_A_WHILE sink += read(file, zeros, sizeof zeros);
}

KEPT void long_nap(void) { usleep(300000); sink++; }
KEPT void short_nap(void) { usleep(1000); sink++; }

// Names its code only as it exits, in the map whose path it prints.
KEPT void generate(void) {
#if defined(__x86_64__)
    const unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
    const unsigned count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, count_down, sizeof count_down);
    __builtin___clear_cache(code, code + sizeof count_down);
    FOR_A_WHILE((void (*)(long))code)(1000000);
    usleep(600000);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %zx JS:count down\n", (unsigned long)code, sizeof count_down);
    fclose(map);
    puts(path);
}

// Each library is unloaded before the next, which then gets its addresses.
KEPT void load_in_turn(char **paths) {
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW);
        ((void (*)(long))dlsym(library, "run"))(100);
        dlclose(library);
    }
}

int main(int count, char **arguments) {
    const char *place = count > 1 ? arguments[1] : "";
    pthread_t thread;
    if (!strcmp(place, "deep")) descend(10);
    if (!strcmp(place, "signal")) signal(SIGUSR1, on_signal), raise(SIGUSR1);
    if (!strcmp(place, "thread")) pthread_create(&thread, 0, worker, 0), pthread_join(thread, 0);
    if (!strcmp(place, "vdso")) read_clock();
    if (!strcmp(place, "kernel")) read_zeros();
    if (!strcmp(place, "naps")) long_nap(), short_nap(), burn();
    if (!strcmp(place, "jit")) generate();
    if (!strcmp(place, "libraries")) load_in_turn(arguments + 2);
    return 0;
}
