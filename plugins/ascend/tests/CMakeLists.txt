include(../../tests/stand_in/host_build.cmake)
if(NOT TARGET tg_host_build)
  return()
endif()

# The stand-in is both of CANN's libraries. It is not in lib/, where other programs would find it.
set(cann ${CMAKE_CURRENT_BINARY_DIR}/cann)
file(GLOB sources CONFIGURE_DEPENDS stand_in/*.cpp)
add_library(ascend_stand_in SHARED ${sources})
set_target_properties(ascend_stand_in PROPERTIES OUTPUT_NAME ascendcl LIBRARY_OUTPUT_DIRECTORY ${cann})
target_compile_definitions(ascend_stand_in PRIVATE
                           TG_MODEL_HEADERS="${CMAKE_CURRENT_SOURCE_DIR}/stand_in/include")
target_compile_options(ascend_stand_in PRIVATE -O2 -fno-strict-aliasing)
target_link_libraries(ascend_stand_in PRIVATE tg_host_build)

set(programs ${cann}/compiler/ccec_compiler/bin)
file(MAKE_DIRECTORY ${programs})
file(CREATE_LINK libascendcl.so ${cann}/libacl_rtc.so SYMBOLIC)
configure_file(stand_in/toolkit/ld.lld.sh ${programs}/ld.lld COPYONLY)
add_executable(ascend_ccec stand_in/toolkit/ccec.cpp)
set_target_properties(ascend_ccec PROPERTIES OUTPUT_NAME ccec RUNTIME_OUTPUT_DIRECTORY ${programs})
target_link_libraries(ascend_ccec PRIVATE ascend_stand_in)

tg_add_test(ascend . tg_conformance_kit ascend_stand_in)
target_sources(test_ascend PRIVATE ${PROJECT_SOURCE_DIR}/tools/tg-bench/operations.cpp
                                   ${PROJECT_SOURCE_DIR}/tools/tg-bench/workload.cpp)
target_include_directories(test_ascend PRIVATE ${PROJECT_SOURCE_DIR}/tools/tg-bench ../../tests/stand_in)
add_dependencies(test_ascend tg_ascend tg_cpu ascend_ccec)

# Each chip's tests run in an environment that names it.
foreach(soc 310 310P3 910A 910B1 910B2 910B4 910B3)
  set(stand_in_environment LD_LIBRARY_PATH=${cann} ASCEND_HOME_PATH=${cann} DEV=NPU
                           TG_STAND_IN_SOC=Ascend${soc})
  if(NOT soc STREQUAL 910B3)
    tg_stand_in_test(conformance_ascend_${soc} "driver;slow" tg-conformance NPU --quick)
    tg_stand_in_test(ascend_${soc} "driver;slow" test_ascend [chips])
    continue()
  endif()
  tg_stand_in_test(ascend driver)
  tg_add_operators_test(ascend driver)
  tg_stand_in_test(conformance_ascend driver tg-conformance NPU --quick)
  tg_stand_in_test(conformance_ascend_whole "driver;slow" tg-conformance NPU --timeout 600)
  tg_stand_in_test(ascend_mnist "driver;slow" tg-mnist --steps 2 --batch 8 --test-samples 8)
endforeach()
tg_add_missing_driver_test(ascend "install CANN" libascendcl.so)
