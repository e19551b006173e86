int main(int argc, char **argv) {
    touch_megabytes(LIMIT_MB * 5 / 4);
    return answer(argv[1], 0);
}
