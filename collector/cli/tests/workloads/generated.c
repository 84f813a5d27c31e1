// Runs machine code that it makes, and names it as a runtime would. Prints its map's path.
//   reuse: one address is `old_code` for a quarter of the time, and then `new_code`.
//   rewrite: writes the map twice from its start, as a JVM does.
//   dump: as `reuse`, in a jitdump.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// Makes a frame, counts its argument down, and returns.
static const unsigned char LOOP[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static uint64_t now_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void run(char *code, int ms) {
    memcpy(code, LOOP, sizeof LOOP);
    uint64_t end = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000ull;
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end) ((void (*)(long))code)(1000000);
}

static void name(const char *path, const char *mode, char *code, const char *function) {
    FILE *map = fopen(path, mode);
    fprintf(map, "%lx %zx %s\n", (long)code, sizeof LOOP, function);
    fclose(map);
}

static void dump_load(int file, uint64_t time_ns, char *code, const char *function) {
    struct {
        uint32_t kind, size;
        uint64_t time_ns;
        uint32_t pid, tid;
        uint64_t mapped, address, len, index;
        char name[16];
    } load = {0, sizeof load, time_ns, getpid(), getpid(), (long)code, (long)code, sizeof LOOP, 0, ""};
    strcpy(load.name, function);
    if (write(file, &load, sizeof load) < 0) perror("write");
}

int main(int count, char **arguments) {
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    if (!strcmp(arguments[1], "reuse")) {
        name(path, "w", code, "old_code");
        run(code, 150);
        name(path, "a", code, "new_code");
        run(code, 450);
    } else if (!strcmp(arguments[1], "rewrite")) {
        name(path, "w", code + 64, "first");
        run(code + 64, 200);
        usleep(500000);
        run(code, 200);
        name(path, "w", code, "second");
        name(path, "a", code + 64, "first");
    } else {
        sprintf(path, "jit-%d.dump", getpid());
        int file = open(path, O_RDWR | O_CREAT, 0644);
        uint32_t header[10] = {0x4a695444, 1, sizeof header};
        if (write(file, header, sizeof header) < 0) perror("write");
        mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
        dump_load(file, now_ns(CLOCK_MONOTONIC), code, "old_code");
        run(code, 150);
        dump_load(file, now_ns(CLOCK_MONOTONIC), code, "new_code");
        run(code, 450);
    }
    puts(path);
}
