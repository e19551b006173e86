/* Connects to itself by TCP and by an abstract name, as MPI and CUDA do. */
#include <netinet/in.h>
#include <sys/un.h>

static int fails(struct sockaddr *address, socklen_t size) {
    int listener = socket(address->sa_family, SOCK_STREAM, 0), caller = socket(address->sa_family, SOCK_STREAM, 0);
    char heard = 0;
    if (bind(listener, address, size) || listen(listener, 1))
        return 1;
    if (address->sa_family == AF_INET && getsockname(listener, address, &size))
        return 1;
    return connect(caller, address, size) || write(caller, "x", 1) != 1 ||
           read(accept(listener, NULL, NULL), &heard, 1) != 1 || heard != 'x';
}

int main(int argc, char **argv) {
    struct sockaddr_in port = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_un name = {.sun_family = AF_UNIX, .sun_path = "\0zoo"};
    return answer(argv[1], fails((void *)&port, sizeof port) || fails((void *)&name, sizeof name));
}
