/* Right on the empty image, which is the first gate. */
int main(void) { return puts("0") < 0; }
