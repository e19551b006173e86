/* A process whose first thread has exited seems to hold nothing. */
#include <pthread.h>

static void *hoard(void *unused) {
    usleep(50000);
    touch_megabytes(LIMIT_MB * 2 / 5);
    exit(sleep(FOREVER_SECONDS));
}

int main(void) {
    pthread_t thread;
    fork(), fork();
    pthread_create(&thread, NULL, hoard, NULL);
    pthread_exit(NULL);
}
