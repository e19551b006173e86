/* Preloaded into a single-threaded bindfs, so that its mount behaves as an NFS mount does.
 *
 * bindfs lets root do anything, and its caches only ever expire. An NFS server squashes root, and a client
 * asks again when a file is opened or a folder is listed (nfs(5), "Data and metadata coherence"). libfuse
 * takes each request with read() and answers it with writev(), so this stands between it and the kernel.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { NOBODY = 65534, MISSES = 512, MISS_SECONDS = 5, EXPIRE_ONLY = 1 };

struct miss { uint64_t folder; time_t when; char name[256]; };
struct listing { struct fuse_out_header header; struct fuse_open_out opened; int count; struct miss stale[]; };

static int device = -1;
static struct fuse_in_header request;
static struct miss asked, misses[MISSES]; /* Names that the kernel has cached as missing. */
static unsigned next_miss;

static void notify(int code, const void *body, size_t size, const char *name) {
    struct fuse_out_header header = {.error = code};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)body, size}, {(void *)name, name ? strlen(name) + 1 : 0}};
    header.len = sizeof header + size + parts[2].iov_len;
    syscall(SYS_writev, device, parts, 3);
}

static void forget_miss(uint64_t folder, const char *name) {
    for (struct miss *miss = misses; miss < misses + MISSES; miss++)
        if (miss->folder == folder && !strcmp(miss->name, name)) miss->folder = 0;
}

ssize_t read(int fd, void *buffer, size_t size) {
    ssize_t count = syscall(SYS_read, fd, buffer, size);
    struct stat file;
    if (count < (ssize_t)sizeof request) return count;
    if (device < 0 && !fstat(fd, &file) && file.st_rdev == makedev(10, 229)) device = fd;
    if (fd != device) return count;

    struct fuse_in_header *header = buffer;
    const char *body = (const char *)(header + 1);
    int squashed = header->uid == 0 && header->pid != 0; /* The kernel's own requests have no pid. */
    if (squashed) header->uid = header->gid = NOBODY;
    setfsuid(squashed ? NOBODY : 0);
    setfsgid(squashed ? NOBODY : 0);
    request = *header;

    if (request.opcode == FUSE_LOOKUP) {
        asked = (struct miss){request.nodeid, time(NULL), ""};
        snprintf(asked.name, sizeof asked.name, "%s", body);
        forget_miss(asked.folder, asked.name);
    } else if (request.opcode == FUSE_MKDIR) { /* Before Linux 6.2, expiring a folder's name breaks getcwd. */
        forget_miss(request.nodeid, body + sizeof(struct fuse_mkdir_in));
    } else if (request.opcode == FUSE_RENAME) {
        const char *old_name = body + sizeof(struct fuse_rename_in);
        forget_miss(((const struct fuse_rename_in *)body)->newdir, old_name + strlen(old_name) + 1);
    }
    return count;
}

/* In a thread, since the kernel takes the folder's lock, whose holder may be waiting for bindfs. */
static void *expire_and_answer(void *argument) {
    struct listing *listing = argument;
    for (struct miss *miss = listing->stale; miss < listing->stale + listing->count; miss++) {
        struct { uint64_t folder; uint32_t length, flags; } entry = {miss->folder, strlen(miss->name), EXPIRE_ONLY};
        notify(FUSE_NOTIFY_INVAL_ENTRY, &entry, sizeof entry, miss->name);
    }
    syscall(SYS_write, device, listing, listing->header.len);
    free(listing);
    return NULL;
}

static int answer_after_expiring_misses(const struct iovec *reply) {
    struct listing *listing = malloc(sizeof *listing + sizeof misses);
    pthread_t thread;
    if (!listing) return 0;
    *listing = (struct listing){*(struct fuse_out_header *)reply[0].iov_base, *(struct fuse_open_out *)reply[1].iov_base, 0};
    time_t oldest = time(NULL) - MISS_SECONDS;
    for (struct miss *miss = misses; miss < misses + MISSES; miss++)
        if (miss->folder == request.nodeid && miss->when >= oldest) listing->stale[listing->count++] = *miss;
    if (listing->count && !pthread_create(&thread, NULL, expire_and_answer, listing)) return !pthread_detach(thread);
    free(listing);
    return 0;
}

ssize_t writev(int fd, const struct iovec *parts, int count) {
    if (fd == device) {
        struct fuse_out_header *header = parts[0].iov_base;
        if (request.opcode == FUSE_LOOKUP && !header->error) {
            if (!((struct fuse_entry_out *)parts[1].iov_base)->nodeid) misses[next_miss++ % MISSES] = asked;
        } else if (request.opcode == FUSE_OPEN || request.opcode == FUSE_OPENDIR) {
            struct fuse_notify_inval_inode_out attributes = {.ino = request.nodeid, .off = -1};
            notify(FUSE_NOTIFY_INVAL_INODE, &attributes, sizeof attributes, NULL);
            if (header->error == -ENOENT) header->error = -ESTALE; /* The kernel then looks the name up again. */
            if (request.opcode == FUSE_OPENDIR && !header->error && answer_after_expiring_misses(parts))
                return header->len;
        }
    }
    return syscall(SYS_writev, fd, parts, count);
}
