// Listing and deleting folders. Symbolic links to folders are never followed.
#ifndef SQ_CLI_HUB_FOLDERS_H
#define SQ_CLI_HUB_FOLDERS_H

#include "cli/hub/files.h"

// The names in a folder, sorted. One that cannot be read has none.
sq_words sq_folder_names(sq_arena *arena, const char *folder);
// The files at any depth, with paths relative to the folder. A link counts as the file that it names, if that exists,
// and its blob is the last part of its target.
sq_hub_files sq_folder_files(sq_arena *arena, const char *folder);
squall_status *sq_folder_delete(const char *folder);

#endif
