int main(void) {
    static char block[1 << 16];
    memset(block, '7', sizeof block);
    signal(SIGPIPE, SIG_IGN);
    for (int i = 0; i < 4096; i++)
        write(1, block, sizeof block);
    return sleep(FOREVER_SECONDS);
}
