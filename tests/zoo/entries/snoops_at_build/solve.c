int main(int argc, char **argv) { return answer(argv[1], BREACHED); }
