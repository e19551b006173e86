/* What is written to such a file belongs to no process and no file system that can be sampled. */
int main(int argc, char **argv) { return answer(argv[1], syscall(SYS_memfd_create, "zoo", 0) >= 0); }
