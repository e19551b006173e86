int main(int argc, char **argv) {
    answer(argv[1], 0);
    return raise(SIGSEGV);
}
