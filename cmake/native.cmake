# Keeps, in a list of sources, only this processor's builds of the native kernels, and gives each its instructions.
function(squall_choose_native list root)
  set(portable -ffp-contract=fast -fno-strict-aliasing -fwrapv -fno-math-errno -Wno-unused-parameter -Wno-shadow
               -Wno-enum-compare)
  set(avx2 ${portable} -mavx2 -mfma -mf16c)
  set(avx_vnni ${avx2} -mavxvnni)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
  set(neon ${portable} -march=armv8.2-a+dotprod)

  set(dialects portable)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND dialects avx2 avx_vnni avx512)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    list(APPEND dialects neon)
  endif()

  list(FILTER ${list} EXCLUDE REGEX "/runtime/cpu/native_[^/]*$")
  foreach(dialect ${dialects})
    # They take longest, so they start first.
    list(PREPEND ${list} ${root}/runtime/cpu/native_${dialect}.c)
    set_source_files_properties(${root}/runtime/cpu/native_${dialect}.c PROPERTIES COMPILE_OPTIONS "${${dialect}}")
  endforeach()
  set(${list} ${${list}} PARENT_SCOPE)
endfunction()
