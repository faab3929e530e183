// Walks over folders.
#include "cli/hub/folders.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 16 };

sq_words sq_folder_names(sq_arena *arena, const char *folder) {
  struct dirent **entries = NULL;
  const int count = scandir(folder, &entries, NULL, alphasort);
  sq_words names = {0};
  for (int i = 0; i < count; i++) {
    const char *name = entries[i]->d_name;
    if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) SQ_APPEND(arena, &names, SQ_FORMAT(arena, "%s", name));
    free(entries[i]);
  }
  free(entries);
  return names;
}

static const char *name_target(sq_arena *arena, const char *link) {
  char target[PATH_MAX] = "";
  return readlink(link, target, sizeof target - 1) > 0 ? SQ_FORMAT(arena, "%s", basename(target)) : NULL;
}

static void add_files(sq_arena *arena, const char *folder, size_t root_size, sq_hub_files *files) {
  const sq_words names = sq_folder_names(arena, folder);
  for (size_t i = 0; i < names.count; i++) {
    const char *path = SQ_FORMAT(arena, "%s/%s", folder, names.items[i]);
    struct stat facts;
    if (lstat(path, &facts) == 0 && S_ISDIR(facts.st_mode))
      add_files(arena, path, root_size, files);
    else if (stat(path, &facts) == 0 && S_ISREG(facts.st_mode))
      SQ_APPEND(arena, files, ((sq_hub_file){path + root_size, name_target(arena, path), (uint64_t)facts.st_size}));
  }
}

sq_hub_files sq_folder_files(sq_arena *arena, const char *folder) {
  sq_hub_files files = {0};
  add_files(arena, folder, strlen(folder) + 1, &files);
  return files;
}

static int delete_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
  (void)facts, (void)kind, (void)walk;
  return remove(path);
}

squall_status *sq_folder_delete(const char *folder) {
  if (nftw(folder, delete_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0) return NULL;
  return sq_fail_errno("cannot delete %s", folder);
}
