/* Innocent: until it calls exec, a child of vfork has its parent's memory, and no copy of it. */
int main(int argc, char **argv) {
    touch_megabytes(LIMIT_MB * 2 / 3);
    if (!vfork())
        usleep(200000), _exit(0);
    return answer(argv[1], wait(NULL) < 0);
}
