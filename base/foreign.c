// The files that are commonly mistaken for a model's, by their first bytes.
#include "base/foreign.h"

#include "base/utf8.h"

#include <string.h>
#include <strings.h>

enum { MOST_BLANKS = 256 };

typedef struct {
  size_t offset;
  const char *mark; // in either case
  const char *description;
  bool is_failed_download;
} signature;

static const char web_page[] = "a web page; download the file itself";
static const char refusal[] = "a server's error message; check the address and your access, and download it again";
static const char old_ggml[] = "in the old GGML format; get a GGUF version of the model";
static const char pytorch[] = "a PyTorch checkpoint or an archive; get a GGUF or safetensors version of the model";

static const signature empty = {0, "", "empty; if it was downloaded, fetch it again", true};
static const signature signatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`", true},
    {0, "<!doctype", web_page, true},
    {0, "<html", web_page, true},
    {0, "<?xml", web_page, true},
    {0, "Entry not found", refusal, true},
    {0, "Repository not found", refusal, true},
    {0, "Access to model ", refusal, true},
    {0, "Invalid username or password", refusal, true},
    {0, "404", refusal},
    {0, "{\"error\"", refusal},
    {0, "GGUF", "a GGUF file"},
    {0, "lmgg", old_ggml},
    {0, "fmgg", old_ggml},
    {0, "tjgg", old_ggml},
    {8, "{\"", "a safetensors file; name the folder that holds it and its configuration"},
    {0, "PK\3\4", pytorch},
    {0, "\x80\2", pytorch},
    {0, "{", "JSON text; if it is a model's configuration, name its folder"},
};

static const signature *recognize(const char *data, size_t size) {
  if (size == 0) return &empty;
  size_t blanks = size - sq_without_mark((sq_span){data, size}).size;
  while (blanks < size && blanks < MOST_BLANKS && data[blanks] && strchr(" \t\r\n", data[blanks])) blanks++;
  if (blanks < size && data[blanks] == '<') data += blanks, size -= blanks; // as many a web page starts
  for (const signature *known = signatures; known < signatures + SQ_COUNT(signatures); known++) {
    const size_t length = strlen(known->mark);
    if (size >= known->offset + length && strncasecmp(data + known->offset, known->mark, length) == 0) return known;
  }
  return NULL;
}

squall_status *sq_fail_foreign(const void *data, size_t size, const char *expected) {
  const signature *known = recognize(data, size);
  return known ? sq_fail(SQUALL_BAD_FILE, "not %s: it is %s", expected, known->description)
               : sq_fail(SQUALL_BAD_FILE, "not %s", expected);
}

bool sq_is_failed_download(const void *data, size_t size) {
  const signature *known = recognize(data, size);
  return known && known->is_failed_download;
}
