find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

set(parts graph schedule lower runtime tensor autograd nn io jit)
list(TRANSFORM parts APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})

# Tests link this archive, which shows the internals that the shared library hides.
add_library(tg_internal STATIC ${sources})
target_include_directories(tg_internal PUBLIC include .)
target_compile_definitions(tg_internal PUBLIC TG_BUILDING_CORE)
target_link_libraries(tg_internal PUBLIC tg::plugin_sdk fmt::fmt Threads::Threads)
target_include_directories(tg_internal SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(tg_internal PUBLIC tg_loader PRIVATE ${XXHASH_LIBRARY})
target_link_libraries(tg_internal PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)

add_library(tg_core SHARED $<TARGET_OBJECTS:tg_internal>)
add_library(tg::core ALIAS tg_core)
set_target_properties(tg_core PROPERTIES OUTPUT_NAME tg VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(tg_core PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(tg_core PUBLIC cxx_std_20)
target_link_libraries(tg_core PRIVATE tg_internal)

foreach(part IN LISTS parts)
  tg_add_test(${part} ${part}/tests tg_internal)
endforeach()

if(TG_BUILD_TESTS)
  add_executable(runtime_probe runtime/tests/probe/probe.cpp)
  target_link_libraries(runtime_probe PRIVATE tg::core)
  set_target_properties(runtime_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  add_dependencies(test_runtime runtime_probe)
  target_compile_definitions(test_tensor PRIVATE
                             TG_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/tensor/tests")
endif()
