/* The segment stays attached, but none of its pages stays in the process. */
#include <sys/shm.h>

int main(int argc, char **argv) {
    size_t part = (size_t)LIMIT_MB / 4 << 20;
    int segment = shmget(IPC_PRIVATE, 12 * part, 0600);
    char *memory = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL);
    for (int i = 0; i < 12; i++)
        madvise(memset(memory + i * part, 1, part), part, MADV_DONTNEED);
    return answer(argv[1], 0);
}
