# What differs between systems. Unlike the other tests, these need no LLVM.
add_executable(platform_child helpers/child.cpp)
tg_use_utf8(platform_child)
add_library(platform_answer MODULE helpers/answer.c)
tg_add_plugin(crashing NO_SDK helpers/crashing.c)
set_target_properties(platform_answer tg_crashing PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set_target_properties(platform_child PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# It has no manifest, so on Windows its own code page is not UTF-8.
add_executable(test_platform files_test.cpp program_test.cpp system_test.cpp)
target_link_libraries(test_platform PRIVATE tg_test_main tg::core tg::plugin_sdk)
tg_optimise(0 test_platform)
target_compile_definitions(test_platform PRIVATE TG_CHILD="$<TARGET_FILE:platform_child>"
                           TG_ANSWER="$<TARGET_FILE:platform_answer>"
                           TG_HAS_IMAGE_CODECS=$<BOOL:${TG_WITH_IMAGE_CODECS}>)
add_dependencies(test_platform platform_answer platform_child tg_ref)
if(NOT WIN32)
  set_target_properties(test_platform PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  # A program under qemu-user cannot start another.
  add_test(NAME platform COMMAND test_platform $<$<BOOL:${CMAKE_CROSSCOMPILING}>:~[children]~[.]>
           COMMAND_EXPAND_LISTS)
  set_tests_properties(platform PROPERTIES LABELS unit)
  add_dependencies(unit_tests test_platform)
endif()
if(TG_BUILD_TESTS)
  return()
endif()

# tg_add_platform_test(NAME SCRIPT DEFINITION...)
function(tg_add_platform_test name script)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DNAME=${name}
           -DTESTS=$<TARGET_FILE:test_platform> "-DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}" ${ARGN}
           -P ${CMAKE_CURRENT_LIST_DIR}/${script}.cmake)
endfunction()

if(MINGW)
  # What mingw-w64's programs need beside them.
  foreach(name libgcc_s_seh-1 libstdc++-6 libwinpthread-1 zlib1)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${name}.dll OUTPUT_VARIABLE file
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
    file(COPY ${file} DESTINATION ${PROJECT_BINARY_DIR}/bin)
  endforeach()
  target_link_options(platform_child PRIVATE -static)
endif()

if(WIN32)
  foreach(part application discovery conformance)
    tg_add_platform_test(windows_${part} windows -DPART=${part} -DOBJDUMP=${CMAKE_OBJDUMP}
                         -DCRASHING=$<TARGET_FILE:tg_crashing>)
    set_tests_properties(windows_${part} PROPERTIES RESOURCE_LOCK wine)
  endforeach()
elseif(CMAKE_CROSSCOMPILING)
  set(TG_HOST_BUILD ${PROJECT_SOURCE_DIR}/build CACHE PATH "A build for the host, with its tests")
  tg_add_platform_test(aarch64_program aarch64 -DSAVER=${TG_HOST_BUILD}/lib/test_platform)
else()
  add_test(NAME discovery COMMAND tg-devices)
  add_test(NAME conformance_ref COMMAND tg-conformance REF)
endif()
