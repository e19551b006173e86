int main(int argc, char **argv) {
    int ends[2];
    for (int i = 0; i < 400 && !pipe(ends); i++)
        fill(ends[1]), close(ends[1]);
    return answer_nearly_full(argv[1], 0);
}
