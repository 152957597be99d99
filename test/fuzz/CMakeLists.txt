# A project of its own, since it takes another compiler. `make fuzz` builds it and runs each target.
cmake_minimum_required(VERSION 3.22)
project(pg_braid_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
add_compile_options(-O1 -gline-tables-only -fno-strict-aliasing -fwrapv ${sanitizers} -fsanitize=fuzzer-no-link)
# Newer clangs warn about the insides of libstdc++ 12.
add_compile_options(-Wno-deprecated-declarations)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(${sanitizers} -fsanitize=fuzzer)

find_package(hwy REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc i18n)
find_library(STEMMER stemmer REQUIRED)

set(core ${CMAKE_CURRENT_SOURCE_DIR}/../../src/core)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${core}/*.cpp)
add_library(core STATIC ${sources})
target_include_directories(core PUBLIC ${core}/..)
target_link_libraries(core PUBLIC hwy::hwy Eigen3::Eigen ICU::uc ICU::i18n ${STEMMER})
# Only training uses Eigen, whose templates take minutes to instrument.
set_source_files_properties(${core}/quantize/opq.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

file(GLOB targets CONFIGURE_DEPENDS *.cpp)
foreach(source ${targets})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE core)
endforeach()
