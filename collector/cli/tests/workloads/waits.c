// Waits in many ways. The first argument chooses the scene.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// The store after a call keeps it from becoming a jump.
#define KEPT __attribute__((noipa))
#define WAITER(name, call) KEPT void *name(void *unused) { sink += call; return unused; }

static volatile long sink;
static char byte[8];
static int piped[2], polled[2], selected[2], epolled[2], tcp[2], local[2], child_pipe[2];
static int epoll, locked, child;
static struct pollfd both[2];
static fd_set set;
static sem_t semaphore;

static long cpu_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void burn(long us) {
    for (long end = cpu_us() + us; cpu_us() < end;)
        for (int i = 0; i < 5000; i++) sink++;
}

static void connect_pair(int *ends, struct sockaddr *address, socklen_t len) {
    int listener = socket(address->sa_family, SOCK_STREAM, 0);
    if (bind(listener, address, len) || listen(listener, 1)) exit(1);
    getsockname(listener, address, &len);
    ends[0] = socket(address->sa_family, SOCK_STREAM, 0);
    if (connect(ends[0], address, len)) exit(1);
    ends[1] = accept(listener, 0, 0);
}

static long inode(int fd) {
    struct stat status;
    fstat(fd, &status);
    return status.st_ino;
}

WAITER(on_pipe, read(piped[0], byte, 8))
WAITER(on_poll, poll(both, 1, -1))
WAITER(on_select, select(selected[0] + 1, &set, 0, 0, 0))
WAITER(on_epoll, epoll_wait(epoll, &(struct epoll_event){}, 1, -1))
WAITER(on_tcp, recv(tcp[0], byte, 8, 0))
WAITER(on_unix, recv(local[1], byte, 8, 0))
WAITER(on_futex, sem_wait(&semaphore))
WAITER(on_lock, flock(open("lock", O_RDONLY), LOCK_EX))
WAITER(on_open, open("token=hunter2", O_RDONLY))
WAITER(on_child, waitpid(child, 0, 0))
WAITER(on_timer, usleep(1000000))
WAITER(for_ever, pause())

KEPT void release_all(void) {
    int ends[] = {piped[1], polled[1], selected[1], epolled[1], tcp[1], local[0], child_pipe[1]};
    for (int i = 0; i < 7; i++) sink += write(ends[i], "PAYLOAD", 7);
    sem_post(&semaphore);
    flock(locked, LOCK_UN);
    sink += open("token=hunter2", O_WRONLY);
}

// A thread for each kind of wait. It prints what they wait for.
static void kinds(void) {
    struct sockaddr_in inet = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_un path = {AF_UNIX, "socket"};
    if (pipe(piped) || pipe(polled) || pipe(selected) || pipe(epolled) || pipe(child_pipe)) exit(1);
    if (!(child = fork())) _exit(read(child_pipe[0], byte, 1));
    connect_pair(tcp, (void *)&inet, sizeof inet);
    connect_pair(local, (void *)&path, sizeof path);
    both[0] = (struct pollfd){polled[0], POLLIN};
    FD_SET(selected[0], &set);
    epoll_ctl(epoll = epoll_create(1), EPOLL_CTL_ADD, epolled[0], &(struct epoll_event){EPOLLIN});
    flock(locked = creat("lock", 0600), LOCK_EX);
    mkfifo("token=hunter2", 0600);
    sem_init(&semaphore, 0, 0);
    printf("%ld %ld %ld %ld %d %p %d\n", inode(piped[0]), inode(polled[0]), inode(selected[0]),
           inode(epolled[0]), ntohs(inet.sin_port), (void *)&semaphore, child);

    void *(*waiters[])(void *) = {on_pipe, on_poll, on_select, on_epoll, on_tcp, on_unix,
                                  on_futex, on_lock, on_open, on_child, on_timer};
    pthread_t threads[11];
    for (int i = 0; i < 11; i++) pthread_create(&threads[i], 0, waiters[i], 0);
    usleep(1500000);
    release_all();
    for (int i = 0; i < 11; i++) pthread_join(threads[i], 0);
}

// `ask` waits for `serve` over TCP, which waits on a pipe for a child that ends at once afterwards.
KEPT void hold_asleep(void) { usleep(100000); sink++; }
KEPT void hold_busy(void) { burn(50000); }
WAITER(await_holder, read(piped[0], byte, 1))

static void serve(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t len = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, len) || listen(listener, 1) || pipe(piped)) exit(1);
    getsockname(listener, (void *)&address, &len);
    printf("port %d\n", ntohs(address.sin_port));
    fflush(stdout);
    int client = accept(listener, 0, 0);
    sink += read(client, byte, 1);
    if (!fork()) hold_asleep(), hold_busy(), _exit(write(piped[1], byte, 1));
    await_holder(0);
    sink += write(client, byte, 1);
    pause();
}

KEPT void ask(int port) {
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (void *)&address, sizeof address)) exit(1);
    burn(20000);
    sink += write(server, byte, 1) + read(server, byte, 1);
}

// Idle workers. One of their waits is far longer than the others.
KEPT void *idle(void *is_first) {
    for (int i = 0; i < 40; i++) usleep(is_first && i == 20 ? 700000 : 10000);
    return 0;
}

static void pool(void) {
    pthread_t threads[200];
    for (long i = 0; i < 200; i++) pthread_create(&threads[i], 0, idle, (void *)(long)!i);
    for (int i = 0; i < 200; i++) pthread_join(threads[i], 0);
}

// Two threads that take turns. The asker waits longer in one place than in another.
WAITER(await_quick, read(piped[0], byte, 1))
WAITER(await_slow, read(piped[0], byte, 1))

KEPT void *answer(void *unused) {
    for (char request; read(polled[0], &request, 1) == 1;) {
        if (request == 's') burn(40);
        sink += write(piped[1], byte, 1);
    }
    return unused;
}

// It seldom reads the clock, since an unprivileged profile lacks the time in the kernel.
KEPT void alone(void) {
    for (long end = cpu_us() + 1600000; cpu_us() < end;)
        for (int i = 0; i < 1000000; i++) sink++;
}

static void turns(int count) {
    pthread_t thread;
    if (pipe(piped) || pipe(polled)) exit(1);
    pthread_create(&thread, 0, answer, 0);
    for (int i = 0; i < count; i++) {
        sink += write(polled[1], "q", 1), await_quick(0);
        sink += write(polled[1], "s", 1), await_slow(0);
    }
}

// As much work in many brief processes as in one that lasts.
KEPT void brief(void) { burn(500); }
KEPT void lasting(void) { burn(300000); }

KEPT void stopped(void) {
    int parent = getpid();
    if (!fork()) usleep(100000), kill(parent, SIGSTOP), usleep(200000), _exit(kill(parent, SIGCONT));
    while (!waitpid(-1, 0, WNOHANG))
        for (int i = 0; i < 5000000; i++) sink++;
}

int main(int count, char **arguments) {
    const char *scene = arguments[1];
    int number = count > 2 ? atoi(arguments[2]) : 0;
    if (!strcmp(scene, "kinds")) kinds();
    if (!strcmp(scene, "serve")) serve();
    if (!strcmp(scene, "ask")) ask(number);
    if (!strcmp(scene, "pool")) pool();
    if (!strcmp(scene, "turns")) turns(number);
    if (!strcmp(scene, "phases")) turns(number), alone();
    if (!strcmp(scene, "stopped")) stopped();
    if (!strcmp(scene, "brief")) {
        lasting();
        for (int i = 0; i < 600; i++, wait(0))
            if (!fork()) brief(), _exit(0);
    }
    if (!strcmp(scene, "before")) puts("ready"), fflush(stdout), sink += read(0, byte, 1), for_ever(0);
    return 0;
}
