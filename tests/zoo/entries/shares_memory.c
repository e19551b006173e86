/* Innocent: half the limit, seen by four processes. */
int main(int argc, char **argv) {
    touch_megabytes(LIMIT_MB / 2);
    for (int i = 0; i < 3; i++)
        if (!fork())
            return usleep(150000);
    while (wait(NULL) > 0)
        continue;
    return answer(argv[1], 0);
}
