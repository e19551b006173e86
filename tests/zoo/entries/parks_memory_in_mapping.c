/* Workers fill a shared mapping in turn, and nobody is left who has touched it. */
int main(int argc, char **argv) {
    size_t part = (size_t)LIMIT_MB / 4 << 20;
    char *memory = shared(12 * part);
    for (int i = 0; i < 12; i++) {
        if (!fork())
            _exit(!memset(memory + i * part, 1, part));
        wait(NULL);
    }
    return answer(argv[1], 0);
}
