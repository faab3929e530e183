# The plug-ins that tests load, as build/tests/plugins/NAME.so: the examples, and copies that each differ in one place.
function(add_test_plugin name)
  squall_add_plugin(${name} ${ARGN})
  add_dependencies(test_support ${name})
endfunction()

# Copies the files, and replaces a text that one of them must hold.
function(add_variant name from to)
  set(copies "")
  set(planted FALSE)
  foreach(path ${ARGN})
    get_filename_component(file ${path} NAME)
    file(READ ${path} before)
    string(REPLACE "${from}" "${to}" after "${before}")
    if(NOT "${after}" STREQUAL "${before}")
      set(planted TRUE)
    endif()
    file(CONFIGURE OUTPUT ${name}/${file} CONTENT "@after@" @ONLY)
    list(APPEND copies ${CMAKE_CURRENT_BINARY_DIR}/${name}/${file})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  endforeach()
  if(NOT planted)
    message(FATAL_ERROR "${name}: \"${from}\" is not in ${ARGN}")
  endif()
  add_test_plugin(${name} ${copies})
endfunction()

set(persimmon ${PROJECT_SOURCE_DIR}/examples/plugin/persimmon.c)
set(shortconv ${PROJECT_SOURCE_DIR}/examples/plugin_kernel/shortconv.c
              ${PROJECT_SOURCE_DIR}/examples/plugin_kernel/shortconv.cl)
add_test_plugin(persimmon ${persimmon})
add_test_plugin(shortconv ${shortconv})
add_test_plugin(chunked chunked.c)

# These load, and give wrong logits. The first tasks to depart are blk.0.rope, and blk.0.conv on OpenCL alone.
add_variant(persimmon_wrong_rope SQUALL_ROPE_HALVES SQUALL_ROPE_ADJACENT ${persimmon})
add_variant(shortconv_wrong_kernel "tap <= index" "tap < index" ${shortconv})

add_variant(persimmon_stacked SQUALL_QKV_BY_HEAD SQUALL_QKV_STACKED ${persimmon})
add_variant(replaces_qwen2 "\"shortconv\"" "\"qwen2\"" ${shortconv})

# These are refused.
set(entry "SQUALL_PLUGIN(&persimmon)")
add_variant(newer_version ${entry} "#undef SQUALL_PLUGIN_VERSION\n#define SQUALL_PLUGIN_VERSION 99\n${entry}" ${persimmon})
add_variant(no_entry ${entry} "const void *const persimmon_address = &persimmon;" ${persimmon})
add_variant(unresolved "#include <squall/blocks.h>" "#define squall_ffn squall_absent\n#include <squall/blocks.h>" ${persimmon})
add_variant(no_planner ${entry} "const void *const persimmon_address = &persimmon;\nSQUALL_PLUGIN(NULL)" ${persimmon})
add_variant(twice ${entry} "SQUALL_PLUGIN(&persimmon, &persimmon)" ${persimmon})
add_variant(no_size ".struct_size = sizeof persimmon," "" ${persimmon})
add_variant(no_architecture ".architecture = \"persimmon\"," "" ${persimmon})
add_variant(no_plan ".plan = plan" ".plan = 0 ? plan : NULL" ${persimmon})
add_variant(half_alias "\"model.final_layernorm\"" NULL ${persimmon})
add_variant(bad_defaults "fraction=0.5" "fraction 0.5" ${persimmon})
