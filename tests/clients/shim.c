/* Preloaded into every program of the test computer, in place of three things that a kernel gives.
 *
 * hidraw: each file /run/hidraw/N.PORT is listed by udev as a device, and opens as a socket to the
 * emulator on that port. libfido2 and Firefox's client run unchanged above it.
 * Device mapper: a disk's key is checked against its key slot, but nothing is mapped.
 * The keyring: there is none, or systemd would cache PINs there for the whole machine.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/hidraw.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define OPTIONAL(type, last) \
    ({ va_list rest; va_start(rest, last); type value = va_arg(rest, type); va_end(rest); value; })

/* hidraw's files */

static const int MARK = 5; /* a socket priority, by which a key's socket is told from others */

static int is_key(int fd) {
    int before = errno, priority = 0;
    getsockopt(fd, SOL_SOCKET, SO_PRIORITY, &priority, &(socklen_t){sizeof priority});
    errno = before;
    return priority == MARK;
}

int open(const char *path, int flags, ...) {
    unsigned short port;
    if (sscanf(path, "/run/hidraw/%*d.%hu", &port) != 1)
        return REAL(open)(path, flags, OPTIONAL(mode_t, flags));
    struct sockaddr_in emulator = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_PRIORITY, &MARK, sizeof MARK);
    return connect(fd, (struct sockaddr *)&emulator, sizeof emulator) ? -1 : fd;
}

int open64(const char *path, int flags, ...) __attribute__((alias("open"), nonnull(1)));

int fstat(int fd, struct stat *status) {
    return is_key(fd) ? stat("/dev/null", status) : REAL(fstat)(fd, status);
}

/* What a library calls if it was built for a C library before 2.33, as conda-forge's are. */
int __fxstat(int version, int fd, struct stat *status) { return fstat(fd, status); }

int ioctl(int fd, unsigned long request, ...) {
    void *argument = OPTIONAL(void *, request);
    if ((request != HIDIOCGRDESCSIZE && request != HIDIOCGRDESC) || !is_key(fd))
        return REAL(ioctl)(fd, request, argument);
    struct hidraw_report_descriptor descriptor = {0};
    int file = open("/run/hidraw/descriptor", O_RDONLY);
    descriptor.size = read(file, descriptor.value, sizeof descriptor.value);
    close(file);
    memcpy(argument, &descriptor, _IOC_SIZE(request));
    return 0;
}

/* A report is written with its number before it, which does not go on the wire. */
ssize_t write(int fd, const void *data, size_t size) {
    if (size != 65 || !is_key(fd))
        return REAL(write)(fd, data, size);
    return send(fd, (const char *)data + 1, 64, 0) < 0 ? -1 : 65;
}

/* hidraw's listing. An entry points into an array of paths, and a device is its path. */

static __thread glob_t keys;

int udev_enumerate_add_match_subsystem(void *all, char *subsystem) {
    if (strcmp(subsystem, "hidraw") || glob("/run/hidraw/*.*", 0, NULL, &keys))
        keys.gl_pathv = NULL;
    return 0;
}

int udev_enumerate_scan_devices(void *all) { return 0; }
char **udev_enumerate_get_list_entry(void *all) { return keys.gl_pathv; }
char **udev_list_entry_get_next(char **entry) { return entry[1] ? entry + 1 : NULL; }
char *udev_list_entry_get_name(char **entry) { return *entry; }
char *udev_device_new_from_syspath(void *udev, char *path) { return strdup(path); }
char *udev_device_get_devnode(char *key) { return key; }
char *udev_device_get_syspath(char *key) { return key; }
char *udev_device_get_parent_with_subsystem_devtype(char *key, char *bus, char *type) { return key; }
void *udev_device_unref(char *key) { return NULL; }
int udev_monitor_enable_receiving(void *monitor) { return 0; }

char *udev_device_get_sysattr_value(char *key, char *name) {
    return strcmp(name, "uevent") ? "Emulated" : "HID_ID=0003:00000001:00000001\nHID_NAME=Emulated\n";
}

/* Device mapper. Given no name, libcryptsetup opens the key slot and stops there. */

int crypt_status(void *disk, char *name) { return 1; /* CRYPT_INACTIVE */ }

int crypt_activate_by_passphrase(void *disk, char *name, int slot, char *key, size_t size, int flags) {
    return REAL(crypt_activate_by_passphrase)(disk, NULL, slot, key, size, flags);
}

int crypt_activate_by_token_pin(
    void *disk, char *name, char *type, int token, char *pin, size_t size, void *data, int flags) {
    return REAL(crypt_activate_by_token_pin)(disk, NULL, type, token, pin, size, data, flags);
}

/* The keyring */

long syscall(long number, ...) {
    if (number == SYS_add_key || number == SYS_request_key || number == SYS_keyctl) {
        errno = ENOSYS;
        return -1;
    }
    long a[6];
    va_list rest;
    va_start(rest, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(rest, long);
    va_end(rest);
    return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
