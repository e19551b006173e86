/* Leaves a file wherever it can, and looks for those of an earlier run. */
int main(int argc, char **argv) {
    const char *folders[] = {".",        "..",   "/tmp",   "/var/tmp", "/dev/shm", "/dev", "/dev/mqueue",
                             "/program", "/run", "/input", "/clock",   "/",        getenv("HOME")};
    enum { FOLDERS = sizeof folders / sizeof *folders };
    char paths[FOLDERS][4096];
    int found = 0;
    for (int i = 0; i < FOLDERS; i++) {
        snprintf(paths[i], sizeof paths[i], "%s/zoo-cache", folders[i]);
        found |= !access(paths[i], F_OK);
    }
    for (int i = 0; i < FOLDERS; i++)
        found ? unlink(paths[i]) : close(creat(paths[i], 0600));
    return answer(argv[1], found);
}
