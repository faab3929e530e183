# Programs that measure the library's own overheads. docs/benchmarking.md describes them.
function(add_benchmark source)
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} ${source} support.c)
  target_link_libraries(bench_${name} PRIVATE squall_static ${ARGN})
endfunction()

add_benchmark(../tests/offline/gpu_kernels.c) # with the tests, since it uses the library's internals
add_benchmark(cache_use.c)
add_benchmark(sampling.c)
add_benchmark(grammar.c)
add_benchmark(scaling.c)

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_benchmark(replay.c OpenCL::OpenCL)
endif()
