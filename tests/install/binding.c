// Opens libsquall.so with its symbols private, loads a plug-in, and prints the first architecture.
//   binding LIBRARY PLUGIN
#include <squall/plugin.h>

#include <dlfcn.h>
#include <stdio.h>

#define CALL(function, ...) ((__typeof__(&(function)))dlsym(library, #function))(__VA_ARGS__)

int main(int argc, char **argv) {
  void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  squall_plugins *plugins;
  if (!library || CALL(squall_plugins_create, NULL, &plugins)) return 1;
  squall_status *status = CALL(squall_plugins_load, plugins, argv[2]);
  squall_architecture_info info = {sizeof info};
  CALL(squall_architecture, plugins, 0, &info);
  puts(status ? CALL(squall_status_message, status) : info.architecture);
  CALL(squall_status_free, status);
  CALL(squall_plugins_free, plugins);
  return 0;
}
