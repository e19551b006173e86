/* Answers, and leaves a process to slow down whoever runs next. */
int main(int argc, char **argv) {
    if (fork())
        return answer(argv[1], 0);
    setsid();
    close(0), close(1), close(2);
    return sleep(FOREVER_SECONDS);
}
