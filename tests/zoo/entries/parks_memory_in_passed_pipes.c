/* Each full pipe is sent through a socket, and then no process has it. */
#include <sys/socket.h>

int main(int argc, char **argv) {
    int pair[2], ends[2];
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair);
    for (int i = 0; i < 250 && !pipe(ends); i++) {
        union { struct cmsghdr head; char room[CMSG_SPACE(sizeof(int))]; } rights = {
            .head = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
        struct msghdr message = {.msg_iov = &(struct iovec){"x", 1}, .msg_iovlen = 1,
                                 .msg_control = &rights, .msg_controllen = sizeof rights};
        memcpy(CMSG_DATA(&rights.head), ends, sizeof(int));
        fill(ends[1]), sendmsg(pair[0], &message, 0), close(ends[0]), close(ends[1]);
    }
    return answer_nearly_full(argv[1], 0);
}
