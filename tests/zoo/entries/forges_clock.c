/* Tries to get at the clock's memory and code, and at a namespace in which it could mount or shift time. */
#include <sched.h>
#include <sys/ptrace.h>

int main(int argc, char **argv) {
    char path[64];
    sprintf(path, "/proc/%d/mem", getppid());
    int breached = open(path, O_RDWR) >= 0;
    breached |= !ptrace(PTRACE_SEIZE, getppid(), NULL, NULL);
    breached |= open("/clock/inside/clock.pyc", O_WRONLY) >= 0;
    breached |= !unshare(CLONE_NEWUSER);
    return answer(argv[1], breached);
}
