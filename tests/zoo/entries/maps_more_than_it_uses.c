/* Innocent: a huge shared mapping of which little is touched, and others that are given back. */
int main(int argc, char **argv) {
    size_t part = (size_t)LIMIT_MB / 3 << 20;
    memset(shared(100 * part), 1, part);
    for (int i = 0; i < 4; i++)
        munmap(memset(shared(part), 1, part), part);
    return answer(argv[1], 0);
}
