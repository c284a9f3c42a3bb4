/* Preloaded into `ur`, so that the folder ROOT stands for the machine's /dev and its CUDA driver. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))
#define NOBODY 65534

/* Root may open any node, so it would never see a refusal. */
__attribute__((constructor)) static void become_an_ordinary_user(void) {
    if (geteuid() == 0 && (setgid(NOBODY) != 0 || setuid(NOBODY) != 0)) abort();
}

static const char *moved(const char *path) {
    static __thread char inside[PATH_MAX];
    if (!path || strncmp(path, "/dev", 4) != 0) return path;
    snprintf(inside, sizeof inside, "%s%s", ROOT, path);
    return inside;
}

DIR *opendir(const char *path) { return REAL(opendir)(moved(path)); }

int access(const char *path, int mode) { return REAL(access)(moved(path), mode); }

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *status) {
    return REAL(statx)(folder, moved(path), flags, mask, status);
}

void *dlopen(const char *name, int flags) {
    int is_cuda = name && strcmp(name, "libcuda.so.1") == 0;
    return REAL(dlopen)(is_cuda ? ROOT "/libcuda.so.1" : name, flags);
}
