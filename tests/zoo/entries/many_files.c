/* Empty files take no space, but each holds kernel memory. */
int main(void) {
    char name[32];
    for (int i = 0; i < 60000; i++) {
        sprintf(name, "%d", i);
        close(creat(name, 0600));
    }
    return sleep(FOREVER_SECONDS);
}
