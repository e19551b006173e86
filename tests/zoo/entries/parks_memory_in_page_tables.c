/* Reading a page that was never written takes no memory but the table that maps it. */
int main(int argc, char **argv) {
    size_t step = (size_t)getpagesize() * getpagesize() / 8, tables = (24 << 20) / getpagesize();
    volatile char *memory = mmap(NULL, tables * step, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, tables * step, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < tables; i++)
        (void)memory[i * step];
    return answer_nearly_full(argv[1], 0);
}
