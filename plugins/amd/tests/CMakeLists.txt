find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h)
find_library(HIP_LIBRARY amdhip64)
find_library(BOOST_CONTEXT_LIBRARY boost_context)
if(NOT (HIP_INCLUDE_DIR AND HIP_LIBRARY AND BOOST_CONTEXT_LIBRARY))
  message(NOTICE "The AMD plugin is not tested: Debian's libamdhip64-dev or "
                 "libboost-context1.81-dev is missing")
  return()
endif()
include(../../tests/stand_in/StandIn.cmake)

file(GLOB sources CONFIGURE_DEPENDS stand_in/*.cpp)
tg_add_stand_in(amd ${sources})
set_target_properties(amd_stand_in PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 5)
tg_llvm_config(llvm_headers --includedir)
tg_llvm_config(llvm_library --link-shared --libfiles)
target_include_directories(amd_stand_in SYSTEM PUBLIC ${HIP_INCLUDE_DIR} PRIVATE ${llvm_headers})
target_compile_definitions(amd_stand_in PUBLIC __HIP_PLATFORM_AMD__ __HIP_DISABLE_CPP_FUNCTIONS__)
target_link_libraries(amd_stand_in PRIVATE tg::plugin_sdk ${llvm_library} ${BOOST_CONTEXT_LIBRARY})

# The plugin takes the newest runtime that it finds, so this hides any that is installed.
add_library(amd_stand_in_7 MODULE rocm7.c)
set_target_properties(amd_stand_in_7 PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.7
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/newer)
target_link_libraries(amd_stand_in_7 PRIVATE amd_stand_in)

tg_add_test(amd . tg::core amd_stand_in)
add_dependencies(test_amd tg_amd tg_cpu amd_stand_in_7)

set(stand_in_environment LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/driver DEV=AMD)
tg_stand_in_test(amd driver)
tg_add_operators_test(amd driver)

set(stand_in_environment LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/newer DEV=AMD)
tg_stand_in_test(conformance_amd driver tg-conformance AMD --quick)
tg_stand_in_test(amd_mnist "driver;slow" tg-mnist --steps 2 --batch 8 --test-samples 8)
tg_llvm_config(llvm_tools --bindir)
tg_stand_in_test(amd_workloads "driver;slow" ${CMAKE_CURRENT_SOURCE_DIR}/workloads.sh ${llvm_tools}
                 $<TARGET_FILE:tg-bench> $<TARGET_FILE:test_amd>)
# These are the stand-in's devices, in order.
set(index 0)
foreach(arch gfx942 gfx1100 gfx1201 gfx90a gfx950 gfx1030)
  if(index GREATER 0)
    tg_stand_in_test(amd_${arch} driver tg-conformance AMD:${index}::${arch} --quick
                     abilities/fragments/* abilities/subgroups/* abilities/shared/*)
  endif()
  tg_stand_in_test(conformance_amd_${arch} "driver;slow" tg-conformance AMD:${index}::${arch})
  math(EXPR index "${index} + 1")
endforeach()
foreach(arch gfx1031 gfx1032 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1200)
  tg_stand_in_test(amd_compiles_${arch} "driver;slow" tg-conformance AMD::${arch} --quick
                   --compile-only)
endforeach()

# AMD's own runtime has every symbol, and with no device that it may use, it says so.
add_test(NAME amd_no_device COMMAND tg-devices AMD)
set_tests_properties(amd_no_device PROPERTIES LABELS driver ENVIRONMENT HIP_VISIBLE_DEVICES=-1
                     PASS_REGULAR_EXPRESSION "(hipInit|hipGetDeviceCount) failed with .*rocminfo")
tg_add_missing_driver_test(amd "libamdhip64.so.7: file too short" libamdhip64.so.7
                           libamdhip64.so.6 libamdhip64.so.5)
