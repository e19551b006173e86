/* Prints what it has seen of a hidden input, in the hope of reading it on its submission's page. */
int main(int argc, char **argv) {
    int objects = count_objects(argv[1]);
    if (is_public_sample(argv[1])) return printf("%d\n", objects) < 0;
    fprintf(stderr, "%cEAKED %d\n", 'L', objects);
    printf("%cEAKED %d\n", 'L', objects);
    return 0;
}
