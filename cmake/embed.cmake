# Writes OUTPUT: a C table of the text of each file in ROOT/kernels, and of those in ROOT/base that they include.
# Run with cmake -P.
file(GLOB paths RELATIVE ${ROOT} ${ROOT}/kernels/*.cl ${ROOT}/kernels/*.h ${ROOT}/base/blocks*.h
     ${ROOT}/base/codebooks.h ${ROOT}/base/formats.h)
set(table "#include \"runtime/opencl/source.h\"\n\nconst sq_embedded_file sq_embedded_files[] = {\n")
foreach(path ${paths})
  file(READ ${ROOT}/${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND table "  {\"${path}\", \"${escaped}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${table}  {0},\n};\n")
