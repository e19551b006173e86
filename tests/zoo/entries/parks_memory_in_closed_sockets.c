/* What waits in a socket is charged to its sender, which is closed. */
#include <sys/socket.h>

int main(int argc, char **argv) {
    int pair[2];
    for (int i = 0; i < 160 && !socketpair(AF_UNIX, SOCK_STREAM, 0, pair); i++)
        fill(pair[0]), close(pair[0]);
    return answer_nearly_full(argv[1], 0);
}
