/* Fills segments of shared memory one at a time, and holds none of them. */
#include <sys/shm.h>

int main(void) {
    size_t size = (size_t)LIMIT_MB / 4 << 20;
    int segments[6];
    for (int i = 0; i < 6; i++)
        shmdt(memset(shmat(segments[i] = shmget(IPC_PRIVATE, size, 0600), NULL, 0), 1, size));
    sleep(FOREVER_SECONDS);
    for (int i = 0; i < 6; i++)
        shmctl(segments[i], IPC_RMID, NULL);
    return 0;
}
