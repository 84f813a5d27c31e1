/* Two threads that call ping and pong strictly in turn. */
#include <pthread.h>
#include <semaphore.h>

static sem_t turns[2];

static __attribute__((noipa)) void ping(void) {}
static __attribute__((noipa)) void pong(void) {}

static void *play(void *is_second)
{
    for (int i = 0; i < 200; i++) {
        sem_wait(&turns[!!is_second]);
        (is_second ? pong : ping)();
        sem_post(&turns[!is_second]);
    }
    return NULL;
}

int main(void)
{
    pthread_t second;
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    pthread_create(&second, NULL, play, &second);
    play(NULL);
    return pthread_join(second, NULL);
}
