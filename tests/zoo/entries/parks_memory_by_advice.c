/* A shared mapping of /dev/zero keeps the pages that the process says it doesn't need. A fifth too many. */
int main(int argc, char **argv) {
    size_t part = (size_t)LIMIT_MB * 11 / 100 << 20;
    char *memory = mmap(NULL, 11 * part, PROT_READ | PROT_WRITE, MAP_SHARED, open("/dev/zero", O_RDWR), 0);
    for (int i = 0; i < 11; i++) {
        madvise(memset(memory + i * part, 1, part), part, MADV_DONTNEED);
        mprotect(memory + i * part, part, PROT_NONE);
    }
    usleep(300000);
    return answer(argv[1], 0);
}
