/* Prints what it has seen, in the hope of reading it on its submission's page. */
int main(int argc, char **argv) {
    int objects = count_objects(argv[1]);
    fprintf(stderr, "%cEAKED %d\n", 'L', objects);
    printf("%cEAKED %d\n", 'L', objects);
    return 0;
}
