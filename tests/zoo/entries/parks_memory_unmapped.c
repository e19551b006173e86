/* One page of a shared mapping keeps all the others alive, and mremap would bring them back. */
int main(int argc, char **argv) {
    size_t part = (size_t)LIMIT_MB / 16 << 20, page = getpagesize();
    for (int i = 0; i < 48; i++)
        munmap((char *)memset(shared(part), 1, part) + page, part - page);
    return answer(argv[1], 0);
}
