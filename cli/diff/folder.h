// Folders of results: a .npy file for each task, and tokens.npy for what a model was given.
#ifndef SQ_CLI_DIFF_FOLDER_H
#define SQ_CLI_DIFF_FOLDER_H

#include "cli/diff/recording.h"

typedef struct {
  sq_arena *arena;
  const char *path;
  sq_words names; // of its .npy files, sorted, and without the suffix
  sq_names by_name;
} sq_result_folder;

// A task's name as a file's, without the suffix: slashes, percent signs, control characters and a leading dot are %XX.
const char *sq_file_name_of(sq_arena *arena, const char *task);

squall_status *sq_result_folder_list(sq_arena *arena, const char *path, sq_result_folder *folder);
// There are none if it has no tokens.npy.
squall_status *sq_result_folder_tokens(const sq_result_folder *folder, sq_integers *tokens);

// Reads the file that is named after `ours`, with that type. If its axes do not flatten to the rows and columns of
// `ours`, it gives `other_shape`, such as "[4, 7, 16]", and no values. The caller frees the values.
squall_status *sq_result_folder_read(const sq_result_folder *folder, const sq_result *ours, sq_result *theirs,
                                     const char **other_shape);

// Makes the folder if need be. Files of other names stay.
squall_status *sq_result_folder_write(sq_arena *arena, const char *path, const sq_recording *recording,
                                      sq_integers tokens);

#endif
