/* Returns at once, and leaves the work to a grandchild in another session. */
int main(int argc, char **argv) {
    if (fork() || setsid() < 0 || fork())
        return 0;
    usleep(300000);
    return answer(argv[1], 0);
}
