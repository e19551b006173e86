#include <time.h>

int main(void) {
    for (time_t end = time(NULL) + FOREVER_SECONDS; time(NULL) < end;)
        continue;
    return 0;
}
