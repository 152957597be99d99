# The extension braid_test, which only the tests' own servers get.
add_library(braid_test MODULE EXCLUDE_FROM_ALL braid_test.cpp)
set_target_properties(braid_test PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
target_include_directories(braid_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(braid_test SYSTEM PRIVATE ${pg_includedir-server})
target_compile_options(braid_test PRIVATE -idirafter ${CMAKE_BINARY_DIR}/fallback)
