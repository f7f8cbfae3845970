/* Preloaded, it makes changes to the files under one directory fail with EIO: the nth and, if asked,
   all after it. A failed sync leaves its data in place, as the page cache does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char directory[4096];
static long countdown, lasting, failures;

void fail_at(const char *under, long nth, long for_good) {
    snprintf(directory, sizeof directory, "%s", under);
    countdown = nth, lasting = for_good, failures = 0;
}

long stop_failing(void) {
    directory[0] = 0;
    return failures;
}

static int path_fails(const char *path) {
    if (!directory[0] || strncmp(path, directory, strlen(directory))) return 0;
    if (countdown-- != 0 && !(lasting && failures)) return 0;
    failures++;
    errno = EIO;
    return 1;
}

static int fails(int fd) {
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return directory[0] && readlink(link, path, sizeof path - 1) > 0 && path_fails(path);
}

#define UNLESS(failing, name, ...) \
    return failing ? -1 : ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__)

ssize_t write(int fd, const void *data, size_t size) { UNLESS(fails(fd), write, fd, data, size); }
ssize_t pwrite64(int fd, const void *data, size_t size, off64_t at) {
    UNLESS(fails(fd), pwrite64, fd, data, size, at);
}
int ftruncate64(int fd, off64_t size) { UNLESS(fails(fd), ftruncate64, fd, size); }
int fsync(int fd) { UNLESS(fails(fd), fsync, fd); }
int fdatasync(int fd) { UNLESS(fails(fd), fdatasync, fd); }
int unlink(const char *path) { UNLESS(path_fails(path), unlink, path); }
int rename(const char *from, const char *to) { UNLESS(path_fails(from), rename, from, to); }
