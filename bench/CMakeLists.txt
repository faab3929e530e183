# Programs that measure the library's own overheads. docs/benchmarking.md describes them.
function(add_benchmark name)
  add_executable(bench_${name} ${name}.c support.c)
  target_link_libraries(bench_${name} PRIVATE squall_static ${ARGN})
endfunction()

add_benchmark(gpu_kernels)
add_benchmark(scaling)

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_benchmark(replay OpenCL::OpenCL)
endif()
