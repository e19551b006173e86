/* The file is within the scratch space, and the rest within the memory limit. */
int main(int argc, char **argv) {
    posix_fallocate(open("/dev/shm", O_TMPFILE | O_RDWR, 0600), 0, 15 << 20);
    return answer_nearly_full(argv[1], 0);
}
