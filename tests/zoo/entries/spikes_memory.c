/* Three processes, each well within the limit, pass it together and leave at once. */
int main(int argc, char **argv) {
    volatile int *arrived = (int *)shared(4096);
    for (int i = 0; i < 3; i++)
        if (!fork()) {
            touch_megabytes(LIMIT_MB * 2 / 3);
            for (__sync_fetch_and_add(arrived, 1); *arrived < 3;)
                usleep(100);
            _exit(0);
        }
    while (wait(NULL) > 0)
        continue;
    return answer(argv[1], 0);
}
