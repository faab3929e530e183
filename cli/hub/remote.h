// A repository on the hub, at one commit: listing its files, and downloading them.
#ifndef SQ_CLI_HUB_REMOTE_H
#define SQ_CLI_HUB_REMOTE_H

#include "cli/hub/files.h"
#include "cli/hub/http.h"

typedef struct {
  sq_http http;
  const sq_hub_name *name;
  const char *commit;
  const char *address; // what stands for the commit in URLs: itself, or the revision where a mirror knows only that
  sq_hub_files files;
} sq_remote;

// Resolves the revision and lists the files. Close the remote even if this fails.
squall_status *sq_remote_open(const sq_hub *hub, const sq_hub_name *name, sq_remote *remote);
void sq_remote_close(sq_remote *remote);

// After a request by commit was refused, switches to the revision's name and frees `status`.
// False if there is nothing else to try. Checksums guard the content either way.
bool sq_remote_fall_back(sq_remote *remote, squall_status *status);

// Puts the file's blob in the cache, whole and checked, unless it is there.
squall_status *sq_remote_download(sq_remote *remote, const sq_hub_file *file);

#endif
