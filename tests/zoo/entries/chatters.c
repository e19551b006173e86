/* Far more on standard error than a pipe holds, which costs it only time. */
int main(int argc, char **argv) {
    static char block[1 << 16];
    for (int i = 0; i < 64; i++)
        write(2, block, sizeof block);
    return answer(argv[1], 0);
}
