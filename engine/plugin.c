// Loading plug-ins, checking what they offer, and listing their planners with the built-in ones.
#include "engine/plugin.h"

#include "base/api.h"
#include "base/arena.h"
#include "base/file.h"
#include "engine/planner.h"
#include "planners/registry.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { OLDEST_VERSION = 1, MAX_NAME_BYTES = 64 };

typedef struct {
  squall_planner_descriptor descriptor; // widened to this version's fields
  const char *path;
} loaded_planner;

struct squall_plugins {
  sq_arena arena;
  sq_warner warner;
  void **handles;
  size_t handle_count;
  loaded_planner *planners; // one for each architecture
  size_t planner_count;
};

squall_status *squall_plugins_create(const squall_plugins_options *options, squall_plugins **plugins) {
  if (!plugins) return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_plugins_create needs a place for the set");
  squall_plugins_options chosen;
  SQ_STRUCT_READ(&chosen, options);
  if (!(*plugins = malloc(sizeof **plugins))) return sq_out_of_memory();
  **plugins = (squall_plugins){.warner = {chosen.warn, chosen.warn_user}};
  return NULL;
}

void squall_plugins_free(squall_plugins *plugins) {
  if (!plugins) return;
  while (plugins->handle_count) dlclose(plugins->handles[--plugins->handle_count]);
  sq_arena_free(&plugins->arena);
  free(plugins);
}

static size_t loaded_count(const squall_plugins *plugins) { return plugins ? plugins->planner_count : 0; }

static bool is_served(const squall_plugins *plugins, const char *architecture) {
  for (size_t i = 0; i < loaded_count(plugins); i++)
    if (strcmp(plugins->planners[i].descriptor.architecture, architecture) == 0) return true;
  return false;
}

const squall_planner_descriptor *sq_planner_at(const squall_plugins *plugins, size_t index) {
  if (index < loaded_count(plugins)) return &plugins->planners[index].descriptor;
  index -= loaded_count(plugins);
  for (size_t i = 0; sq_planners[i]; i++)
    if (!is_served(plugins, sq_planners[i]->architecture) && index-- == 0) return sq_planners[i];
  return NULL;
}

bool squall_architecture(const squall_plugins *plugins, size_t index, squall_architecture_info *info) {
  static const char *const none[] = {NULL};
  const squall_planner_descriptor *descriptor = sq_planner_at(plugins, index);
  if (!descriptor) return false;
  const squall_architecture_info ours = {
      .architecture = descriptor->architecture,
      .description = descriptor->description ? descriptor->description : "",
      .model_types = descriptor->model_types ? descriptor->model_types : none,
      .plugin = index < loaded_count(plugins) ? plugins->planners[index].path : NULL,
  };
  SQ_STRUCT_WRITE(info, &ours);
  return true;
}

static bool is_line(const char *text) { return sq_is_printable(sq_span_of(text)); }

static bool is_name(const char *text) {
  return text && *text && strlen(text) <= MAX_NAME_BYTES && !strchr(text, ' ') && is_line(text);
}

static squall_status *check_aliases(const squall_alias *alias) {
  for (; alias && alias->gguf; alias++)
    if (!alias->stored) return sq_fail(SQUALL_BAD_FILE, "the alias of %s has no Hugging Face name", alias->gguf);
  return NULL;
}

static squall_status *check_defaults(const squall_planner_descriptor *descriptor) {
  sq_arena arena = {0};
  sq_metadata defaults;
  squall_status *status = sq_planner_defaults(descriptor, true, &arena, &defaults);
  sq_arena_free(&arena);
  return status;
}

static squall_status *check_descriptor(const squall_planner_descriptor *descriptor) {
  if (!is_name(descriptor->architecture))
    return sq_fail(SQUALL_BAD_FILE, "its architecture must be one word of at most %d bytes", MAX_NAME_BYTES);
  if (!descriptor->plan) return sq_fail(SQUALL_BAD_FILE, "it has no plan function");
  if (descriptor->description && !is_line(descriptor->description))
    return sq_fail(SQUALL_BAD_FILE, "its description must be one line of text");
  for (const char *const *type = descriptor->model_types; type && *type; type++)
    if (!is_name(*type)) return sq_fail(SQUALL_BAD_FILE, "each of its model_types must be one word");
  for (const squall_shape *shape = descriptor->shapes; shape && shape->name; shape++)
    if (!is_name(shape->name) || !shape->settings)
      return sq_fail(SQUALL_BAD_FILE, "each of its shapes needs a name of one word, and settings");
  SQ_TRY(check_aliases(descriptor->keys));
  SQ_TRY(check_aliases(descriptor->tensors));
  SQ_TRY(check_aliases(descriptor->older_tensors));
  return check_defaults(descriptor);
}

// Reads the planner at `index`, given that those before it are sound.
static squall_status *read_planner(const squall_plugin *plugin, size_t index, squall_planner_descriptor *descriptor) {
  const squall_planner_descriptor *theirs = plugin->planners[index];
  SQ_STRUCT_READ(descriptor, theirs);
  if (theirs->struct_size < offsetof(squall_planner_descriptor, model_types))
    return sq_fail(SQUALL_BAD_FILE, "its struct_size is %zu; set it to the size of the descriptor",
                   theirs->struct_size);
  SQ_TRY(check_descriptor(descriptor));
  for (size_t i = 0; i < index; i++)
    if (strcmp(plugin->planners[i]->architecture, descriptor->architecture) == 0)
      return sq_fail(SQUALL_BAD_FILE, "it is the second for the architecture %s", descriptor->architecture);
  return NULL;
}

static squall_status *negotiate(void *handle, squall_plugin *plugin) {
  __typeof__(&squall_plugin_entry) entry;
  *(void **)&entry = dlsym(handle, "squall_plugin_entry");
  if (!entry) return sq_fail(SQUALL_BAD_FILE, "it has no function squall_plugin_entry; SQUALL_PLUGIN defines one");
  const squall_plugin *answer = entry(SQUALL_PLUGIN_VERSION);
  if (!answer) return sq_fail(SQUALL_UNSUPPORTED, "it declines plug-in version %d", SQUALL_PLUGIN_VERSION);
  if (answer->version < OLDEST_VERSION || answer->version > SQUALL_PLUGIN_VERSION)
    return sq_fail(SQUALL_UNSUPPORTED, "it has plug-in version %d, and Squall %s has version %d; build it again",
                   answer->version, squall_version(), SQUALL_PLUGIN_VERSION);
  SQ_STRUCT_READ(plugin, answer);
  return NULL;
}

// Adds the planners of an open plug-in, and then its handle. The caller undoes a failure.
static squall_status *adopt(squall_plugins *plugins, void *handle, const char *path) {
  squall_plugin plugin = {0};
  SQ_TRY(negotiate(handle, &plugin));
  if (!plugin.planners || !*plugin.planners) return sq_fail(SQUALL_BAD_FILE, "it offers no planner");
  loaded_planner planner = {.path = sq_arena_copy(&plugins->arena, path, strlen(path))};
  if (!planner.path) return sq_out_of_memory();
  for (size_t i = 0; plugin.planners[i]; i++) {
    SQ_TRY(sq_annotate(read_planner(&plugin, i, &planner.descriptor), "planner %zu", i + 1));
    if (is_served(plugins, planner.descriptor.architecture)) continue;
    loaded_planner *planners =
        sq_arena_grow(&plugins->arena, plugins->planners, plugins->planner_count, sizeof planner);
    if (!planners) return sq_out_of_memory();
    plugins->planners = planners;
    planners[plugins->planner_count++] = planner;
  }
  void **handles = sq_arena_grow(&plugins->arena, plugins->handles, plugins->handle_count, sizeof handle);
  if (!handles) return sq_out_of_memory();
  plugins->handles = handles;
  handles[plugins->handle_count++] = handle;
  return NULL;
}

// The loader maps a file's segments without asking whether they are all there, and then dies of SIGBUS.
static squall_status *check_is_whole(sq_mapping file) {
  const ElfW(Ehdr) *header = (const void *)file.data;
  if (file.size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_type != ET_DYN)
    return sq_fail(SQUALL_BAD_FILE, "it is not a shared object");
  ElfW(Phdr) segment;
  if (header->e_phentsize != sizeof segment) return sq_fail(SQUALL_BAD_FILE, "it is for another kind of processor");
  bool whole = header->e_phoff <= file.size && header->e_phnum * sizeof segment <= file.size - header->e_phoff;
  for (size_t i = 0; whole && i < header->e_phnum; i++) {
    memcpy(&segment, file.data + header->e_phoff + i * sizeof segment, sizeof segment);
    whole = segment.p_offset <= file.size && segment.p_filesz <= file.size - segment.p_offset;
  }
  return whole ? NULL : sq_fail(SQUALL_BAD_FILE, "it is cut short");
}

// Makes sure that a plug-in will call this copy of the library. Language bindings open libsquall.so with its symbols
// private, so they are made global here; a program that links it statically has to export them.
static squall_status *offer_symbols(void) {
  Dl_info ours, found;
  if (dladdr(sq_planners, &ours)) {
    void *self = dlopen(ours.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    if (self) dlclose(self);
    if (dladdr(dlsym(RTLD_DEFAULT, "squall_planner_graph"), &found) && found.dli_fbase == ours.dli_fbase) return NULL;
  }
  return sq_fail(SQUALL_UNSUPPORTED, "this program does not export Squall's functions; link it with -rdynamic");
}

static squall_status *load(squall_plugins *plugins, const char *path) {
  SQ_TRY(offer_symbols());
  // Without a slash, dlopen would search the system's folders.
  const char *file = sq_arena_format(&plugins->arena, "%s%s", strchr(path, '/') ? "" : "./", path);
  if (!file) return sq_out_of_memory();
  void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    const char *reason = dlerror();
    const size_t named = strlen(file);
    if (strncmp(reason, file, named) == 0 && strncmp(reason + named, ": ", 2) == 0) reason += named + 2;
    return sq_fail(SQUALL_BAD_FILE, "%s", reason);
  }
  const size_t count = plugins->planner_count;
  squall_status *status = adopt(plugins, handle, path);
  if (status) {
    plugins->planner_count = count;
    dlclose(handle);
  }
  return status;
}

squall_status *squall_plugins_load(squall_plugins *plugins, const char *path) {
  if (!plugins || !path) return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_plugins_load needs a set and a path");
  sq_mapping file;
  SQ_TRY(sq_annotate(sq_file_map(path, &file), "cannot load a plug-in"));
  squall_status *status = check_is_whole(file);
  sq_file_unmap(&file);
  return sq_annotate(status ? status : load(plugins, path), "cannot load the plug-in %s", path);
}

static int is_shared_object(const struct dirent *entry) { return fnmatch("*.so", entry->d_name, FNM_PERIOD) == 0; }

// Unlike alphasort, it is the same in every locale.
static int by_name(const struct dirent **a, const struct dirent **b) { return strcmp((*a)->d_name, (*b)->d_name); }

static squall_status *load_folder(squall_plugins *plugins, const char *folder) {
  struct dirent **entries;
  const int count = scandir(folder, &entries, is_shared_object, by_name);
  if (count < 0) return sq_fail_errno("cannot list the plug-ins in %s", folder);
  squall_status *status = NULL;
  for (int i = 0; i < count; i++) {
    const char *path = sq_arena_format(&plugins->arena, "%s/%s", folder, entries[i]->d_name);
    if (!status) status = path ? squall_plugins_load(plugins, path) : sq_out_of_memory();
    free(entries[i]);
  }
  free(entries);
  return status;
}

squall_status *squall_plugins_load_path(squall_plugins *plugins, const char *search_path) {
  if (!plugins) return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_plugins_load_path needs a set");
  if (!search_path) return NULL;
  char *copy = sq_arena_copy(&plugins->arena, search_path, strlen(search_path)), *rest;
  if (!copy) return sq_out_of_memory();
  for (const char *part = strtok_r(copy, ":", &rest); part; part = strtok_r(NULL, ":", &rest)) {
    struct stat about = {0};
    if (stat(part, &about) != 0 && errno == ENOENT)
      sq_warn(&plugins->warner, "the plug-in path names %s, which does not exist", part);
    else
      SQ_TRY(S_ISDIR(about.st_mode) ? load_folder(plugins, part) : squall_plugins_load(plugins, part));
  }
  return NULL;
}
