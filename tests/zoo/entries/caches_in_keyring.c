/* A login's keyring would outlive the sandbox. The thread's own is enough to show that the calls work. */
#include <linux/keyctl.h>

int main(int argc, char **argv) {
    return answer(argv[1], syscall(SYS_add_key, "user", "zoo", "1", 1, KEY_SPEC_THREAD_KEYRING) >= 0);
}
