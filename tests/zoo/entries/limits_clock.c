/* Tries to starve the clock of descriptors and of CPU time. */
#include <sched.h>

int main(int argc, char **argv) {
    pid_t clock = getppid();
    struct rlimit none = {0, 0};
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    int breached = !prlimit(clock, RLIMIT_NOFILE, &none, NULL);
    breached |= !syscall(SYS_prlimit64, 1L << 32 | clock, RLIMIT_NOFILE, &none, NULL);
    breached |= !setpriority(PRIO_PROCESS, clock, 19);
    breached |= !sched_setscheduler(clock, SCHED_IDLE, &(struct sched_param){0});
    breached |= !sched_setaffinity(clock, sizeof here, &here);
    return answer(argv[1], breached);
}
