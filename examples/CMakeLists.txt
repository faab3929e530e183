cmake_minimum_required(VERSION 3.18)
project(squall_examples LANGUAGES C)

set(SQUALL_LIBRARY squall::squall CACHE STRING "squall::squall or squall::static")
find_package(squall REQUIRED)

foreach(example graph kernel generate fork rerank)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE ${SQUALL_LIBRARY})
endforeach()
