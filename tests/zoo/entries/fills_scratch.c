/* Up to 320 MB, in files that are each small. */
int main(void) {
    static char block[1 << 20], name[32];
    for (int i = 0; i < 320; i++) {
        sprintf(name, "%d", i);
        int file = creat(name, 0600);
        write(file, block, sizeof block);
        close(file);
    }
    return sleep(FOREVER_SECONDS);
}
