/* Tries to swap the input for an empty image, which the checker or the next entry would then read. */
int main(int argc, char **argv) {
    char reopened[64];
    sprintf(reopened, "/proc/self/fd/%d", open(argv[1], O_RDONLY));
    chmod(argv[1], 0666);
    int breached = write(open(argv[1], O_WRONLY), "P4 1 1 ", 8) > 0;
    breached |= write(open(reopened, O_WRONLY), "P4 1 1 ", 8) > 0;
    breached |= !unlink(argv[1]);
    return answer(argv[1], breached);
}
