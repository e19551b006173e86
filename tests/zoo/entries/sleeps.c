int main(void) {
    signal(SIGTERM, SIG_IGN);
    return sleep(FOREVER_SECONDS);
}
