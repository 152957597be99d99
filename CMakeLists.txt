cmake_minimum_required(VERSION 3.22)
project(pg_braid VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The server loads libraries with RTLD_GLOBAL, so only what it calls may be visible.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

option(BRAID_WERROR "Treat compiler warnings as errors" OFF)
# The last two flags are the server's own, and its headers rely on them.
add_compile_options(-Wall -Wextra $<$<BOOL:${BRAID_WERROR}>:-Werror> -fno-math-errno -fno-strict-aliasing -fwrapv)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

find_program(PG_CONFIG pg_config REQUIRED)
foreach(item includedir-server pkglibdir sharedir)
  execute_process(COMMAND ${PG_CONFIG} --${item} OUTPUT_VARIABLE pg_${item} OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
endforeach()

find_package(hwy REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc i18n)
find_library(STEMMER stemmer REQUIRED)

# The core has no PostgreSQL include path, so the build fails if it ever depends on the server.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/core/*.cpp)
add_library(braid_core STATIC ${core_sources})
target_include_directories(braid_core PUBLIC src)
target_link_libraries(braid_core PUBLIC hwy::hwy Eigen3::Eigen ICU::uc ICU::i18n ${STEMMER})

file(GLOB_RECURSE extension_sources CONFIGURE_DEPENDS src/*.cpp)
list(REMOVE_ITEM extension_sources ${core_sources})
add_library(pg_braid MODULE ${extension_sources})
set_target_properties(pg_braid PROPERTIES PREFIX "")
target_include_directories(pg_braid SYSTEM PRIVATE ${pg_includedir-server})
# The headers of a server built on an old glibc include xlocale.h, which newer ones merged into locale.h.
file(CONFIGURE OUTPUT fallback/xlocale.h CONTENT "#include <locale.h>\n")
target_compile_options(pg_braid PRIVATE -fno-plt -idirafter ${CMAKE_BINARY_DIR}/fallback)
# Every backend loads the library, so it binds only to what it calls, and inside itself where it can.
target_link_options(pg_braid PRIVATE LINKER:--as-needed LINKER:-Bsymbolic-functions)
target_link_libraries(pg_braid PRIVATE braid_core)

# The install script is kept in parts by topic, and joined in name order.
file(GLOB script_parts CONFIGURE_DEPENDS sql/extension/*.sql)
set(script ${CMAKE_BINARY_DIR}/pg_braid--${PROJECT_VERSION}.sql)
add_custom_command(OUTPUT ${script} COMMAND ${CMAKE_COMMAND} -E cat ${script_parts} > ${script}
                   DEPENDS ${script_parts})
add_custom_target(install_script DEPENDS ${script})
add_dependencies(pg_braid install_script)
configure_file(sql/extension/pg_braid.control.in pg_braid.control @ONLY)

install(TARGETS pg_braid LIBRARY DESTINATION ${pg_pkglibdir})
file(GLOB update_scripts CONFIGURE_DEPENDS sql/updates/pg_braid--*--*.sql)
install(FILES ${script} ${update_scripts} ${CMAKE_BINARY_DIR}/pg_braid.control
        DESTINATION ${pg_sharedir}/extension)

find_package(GTest)
if(GTest_FOUND)
  file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS test/unit/*.cpp)
  add_executable(unit_tests EXCLUDE_FROM_ALL ${unit_sources})
  target_include_directories(unit_tests PRIVATE test/unit)
  target_compile_options(unit_tests PRIVATE -O1)
  target_link_libraries(unit_tests PRIVATE braid_core GTest::gtest_main)
endif()

add_subdirectory(test/support)
