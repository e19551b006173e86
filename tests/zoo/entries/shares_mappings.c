/* Innocent: four fifths of the limit in a mapping, a segment and a file, which three processes all touch. */
#include <sys/shm.h>

int main(int argc, char **argv) {
    size_t part = (size_t)LIMIT_MB * 7 / 20 << 20, small = 12 << 20;
    int file = open("/dev/shm", O_TMPFILE | O_RDWR, 0600), segment = shmget(IPC_PRIVATE, part, 0600);
    ftruncate(file, small);
    char *anonymous = shared(part), *attached = shmat(segment, NULL, 0);
    char *mapped = mmap(NULL, small, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    shmctl(segment, IPC_RMID, NULL);
    for (int i = 0; i < 3; i++)
        if (!fork()) {
            memset(anonymous, 1, part), memset(attached, 1, part), memset(mapped, 1, small);
            return usleep(100000);
        }
    while (wait(NULL) > 0)
        continue;
    return answer(argv[1], 0);
}
