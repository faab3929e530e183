// A small Hugging Face hub on 127.0.0.1, served by a thread of the test, with faults to order.
#ifndef SQ_TESTS_CLI_MOCK_HUB_H
#define SQ_TESTS_CLI_MOCK_HUB_H

#include "base/text.h"
#include "tests/support/program.h"

#define REPOSITORY "acme/tiny"
#define FIRST_COMMIT "1111111111111111111111111111111111111111"
#define SECOND_COMMIT "2222222222222222222222222222222222222222"

enum { MOCK_FILES = 16 };

typedef struct {
  const char *path;
  sq_span content;
  char hash[65]; // SHA-256 for weights, which the hub keeps in Git LFS, and git's SHA-1 for other files
} mock_file;

// A test changes these only while no program runs.
typedef struct mock_hub {
  const char *commit;
  const char *revision; // the one branch
  mock_file files[MOCK_FILES];
  size_t file_count;

  size_t page_size;             // files in a page of the listing; 0 for all
  const char *token;            // required, if set
  const struct mock_hub *cdn;   // where requests for files are redirected
  const struct mock_hub *pages; // where the later pages of the listing are
  bool only_revision;           // refuses URLs that name the commit, as some mirrors do
  bool ignore_ranges;
  bool corrupt;      // changes a byte of the weights
  bool stall;        // sends the headers of the weights, and no more
  size_t drop_after; // closes the connection after this many bytes of weights
  size_t stop_at;    // never sends the weights beyond this offset
  int busy;          // answers this many requests with
  int busy_code;     // this, by default 503

  int listener;
  char url[32];
  char log[1 << 16]; // "PATH [range=N] [token=T]", a line for each request
} mock_hub;

// Starts a hub, and points HF_ENDPOINT at it. It serves until the test ends.
mock_hub *mock_hub_start(void);
// Adds a file, or replaces the one of that path. The content must outlive the hub.
const mock_file *mock_hub_put(mock_hub *hub, const char *path, sq_span content);

#endif
