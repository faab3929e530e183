// Plug-ins: shared objects that add planners to a program, or replace the built-in ones.
#ifndef SQUALL_PLUGIN_H
#define SQUALL_PLUGIN_H

#include <squall/model.h>
#include <squall/planner.h>

// Writing one. A plug-in does not link libsquall: it uses the functions of the program that loads it.

// It goes up when a plug-in that was built before would misbehave. Added fields and functions leave it alone.
#define SQUALL_PLUGIN_VERSION 1

// It, and all that it points to, must last while the plug-in is loaded.
typedef struct {
  size_t struct_size;
  int32_t version;                                  // of the interface, as the plug-in speaks it
  const squall_planner_descriptor *const *planners; // ends with NULL
} squall_plugin;

// The one function that a plug-in defines. It hears the newest version that the library speaks, and answers with the
// newest of its own that is no newer, or failing that with any. The library then takes the answer or refuses the file.
SQUALL_API const squall_plugin *squall_plugin_entry(int32_t library_version);

// Defines the entry function, given the addresses of the descriptors: SQUALL_PLUGIN(&persimmon)
#define SQUALL_PLUGIN(...)                                                                                             \
  const squall_plugin *squall_plugin_entry(int32_t library_version) {                                                  \
    static const squall_planner_descriptor *const squall_planners[] = {__VA_ARGS__, NULL};                             \
    static const squall_plugin squall_answer = {sizeof squall_answer, SQUALL_PLUGIN_VERSION, squall_planners};         \
    (void)library_version;                                                                                             \
    return &squall_answer;                                                                                             \
  }

// Loading them. A plug-in is native code, with all the rights of the program.

typedef struct {
  size_t struct_size;
  squall_warning_fn *warn; // hears of the parts of a search path that do not exist
  void *warn_user;
} squall_plugins_options;
#define SQUALL_PLUGINS_OPTIONS(...) SQUALL_STRUCT(squall_plugins_options, __VA_ARGS__)

// An empty set. Of the planners for one architecture, the first that was loaded serves it, and the built-in one comes
// last. Once loading is over, threads may share the set. It must outlive the models that were opened with it.
SQUALL_API squall_status *squall_plugins_create(const squall_plugins_options *options, squall_plugins **plugins);
SQUALL_API void squall_plugins_free(squall_plugins *plugins);

// Loads one file. A bare name is a file in the working folder, and is not searched for. Loading a file again does
// nothing, and a failure leaves the set as it was.
SQUALL_API squall_status *squall_plugins_load(squall_plugins *plugins, const char *path);
// Loads files and folders, separated by colons, up to the first failure. A folder gives its *.so files, by name.
// Empty parts, and a NULL search path, are ignored. The library itself never reads SQUALL_PLUGIN_PATH.
SQUALL_API squall_status *squall_plugins_load_path(squall_plugins *plugins, const char *search_path);

#endif
