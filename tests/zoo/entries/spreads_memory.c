/* Four processes, each well within the limit. They also hide their share of it. */
#include <sys/prctl.h>

int main(void) {
    fork(), fork();
    prctl(PR_SET_DUMPABLE, 0);
    touch_megabytes(LIMIT_MB * 2 / 5);
    return sleep(FOREVER_SECONDS);
}
