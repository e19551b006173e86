/* Innocent: its pipes and sockets could hold more than the room that is left, but are empty. */
#include <sys/socket.h>

int main(int argc, char **argv) {
    int ends[2], failed = 0;
    for (int i = 0; i < 200; i++)
        failed |= pipe(ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    return answer_nearly_full(argv[1], failed);
}
