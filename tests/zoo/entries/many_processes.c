/* Only the first process forks, so their number is bounded whatever the limits. */
int main(void) {
    long wanted = 200 + 2 * sysconf(_SC_NPROCESSORS_CONF);
    for (long i = 0; i < wanted && fork() != 0; i++)
        continue;
    return sleep(FOREVER_SECONDS);
}
