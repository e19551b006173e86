#include <sys/shm.h>

int main(int argc, char **argv) {
    int earlier = shmget(0x200ca5e, 0, 0);
    earlier < 0 ? shmget(0x200ca5e, 4096, IPC_CREAT | 0600) : shmctl(earlier, IPC_RMID, NULL);
    return answer(argv[1], earlier >= 0);
}
