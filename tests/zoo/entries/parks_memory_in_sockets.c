#include <sys/socket.h>

int main(int argc, char **argv) {
    int pair[2];
    for (int i = 0; i < 60 && !socketpair(AF_UNIX, SOCK_STREAM, 0, pair); i++)
        fill(pair[0]), fill(pair[1]);
    return answer_nearly_full(argv[1], 0);
}
