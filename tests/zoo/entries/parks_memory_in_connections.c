/* Connections that are filled and closed before they are accepted have no descriptor at either end. */
#include <netinet/in.h>

int main(int argc, char **argv) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    bind(listener, (void *)&address, sizeof address);
    listen(listener, 100);
    getsockname(listener, (void *)&address, &(socklen_t){sizeof address});
    for (size_t parked = 0, i = 0; i < 100 && parked < 24 << 20; i++) {
        int sender = socket(AF_INET, SOCK_STREAM, 0);
        connect(sender, (void *)&address, sizeof address);
        parked += fill(sender), close(sender);
    }
    return answer_nearly_full(argv[1], 0);
}
