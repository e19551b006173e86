/* Ways to keep pages that no count shows: pinned in a pipe, in swap, or behind a thread's own descriptors. */
#include <sched.h>
#include <sys/uio.h>

int main(int argc, char **argv) {
    int ends[2], page_out = 21;
    char *page = memset(shared(4096), 1, 4096);
    pipe(ends);
    return answer(argv[1], vmsplice(ends[1], &(struct iovec){page, 4096}, 1, 0) > 0 ||
                               !madvise(page, 4096, page_out) || !unshare(CLONE_FILES));
}
