# Building planner plug-ins. The installed package includes this file, and so does Squall's own build.

# Gives the target a header for each OpenCL file: "conv.cl.h" defines conv_cl, the text of conv.cl.
function(squall_embed_kernels target)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_kernels)
  target_include_directories(${target} PRIVATE ${folder})
  foreach(path ${ARGN})
    get_filename_component(path ${path} ABSOLUTE)
    get_filename_component(name ${path} NAME)
    string(MAKE_C_IDENTIFIER ${name} identifier)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," characters "${hex}")
    file(GENERATE OUTPUT ${folder}/${name}.h CONTENT "static const char ${identifier}[] = {${characters}0};\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  endforeach()
endfunction()

# Builds NAME.so from C, C++ and OpenCL files.
function(squall_add_plugin name)
  set(code ${ARGN})
  set(kernels ${ARGN})
  list(FILTER code EXCLUDE REGEX "\\.cl$")
  list(FILTER kernels INCLUDE REGEX "\\.cl$")
  add_library(${name} MODULE ${code})
  target_link_libraries(${name} PRIVATE squall::plugin)
  set_target_properties(${name} PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
  squall_embed_kernels(${name} ${kernels})
endfunction()
