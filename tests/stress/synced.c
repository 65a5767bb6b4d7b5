/* Preloaded, this keeps in $SYNCED what a disk is sure to hold: a copy of each file as it was when last
 * synced, named by its inode, and the names and inodes in the last folder that was synced. */
#define _GNU_SOURCE
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void list_names(int folder, FILE *out) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", folder);
    DIR *entries = opendir(path);
    for (struct dirent *entry; (entry = readdir(entries));)
        if (entry->d_type == DT_REG) fprintf(out, "%lu %s\n", (unsigned long)entry->d_ino, entry->d_name);
    closedir(entries);
}

static void copy_bytes(int file, FILE *out) {
    char block[1 << 16];
    ssize_t size;
    for (off_t at = 0; (size = pread(file, block, sizeof block, at)) > 0; at += size) fwrite(block, 1, size, out);
    if (size < 0) abort();
}

int fsync(int descriptor) {
    const char *synced = getenv("SYNCED");
    struct stat found;
    if (!synced || fstat(descriptor, &found)) return 0;
    char draft[4096], copy[4096];
    snprintf(draft, sizeof draft, "%s/draft-%d", synced, gettid());
    FILE *out = fopen(draft, "w");
    if (S_ISDIR(found.st_mode)) {
        snprintf(copy, sizeof copy, "%s/names", synced);
        list_names(descriptor, out);
    } else {
        snprintf(copy, sizeof copy, "%s/%lu", synced, (unsigned long)found.st_ino);
        copy_bytes(descriptor, out);
    }
    return fclose(out) || rename(draft, copy);
}

int fdatasync(int descriptor) { return fsync(descriptor); }
