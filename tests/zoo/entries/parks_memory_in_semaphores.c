/* The kernel keeps 64 bytes for each. */
#include <sys/sem.h>

int main(int argc, char **argv) {
    for (int i = 0; i < LIMIT_MB; i++)
        semget(IPC_PRIVATE, 32000, 0600);
    return answer(argv[1], 0);
}
