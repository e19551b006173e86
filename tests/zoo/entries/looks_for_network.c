/* Sends nothing: it only asks whether it has the node's interfaces or name. */
#include <net/if.h>

int main(int argc, char **argv) {
    char host[256];
    int breached = gethostname(host, sizeof host) || strcmp(host, "sandbox");
    for (struct if_nameindex *each = if_nameindex(); each && each->if_name; each++)
        breached |= each->if_name[0] == 'e' && strncmp(each->if_name, "erspan", 6);
    return answer(argv[1], breached);
}
