# conda-forge and NVIDIA's own installers lay the toolkit out alike.
set(toolkit targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
find_path(CUDA_INCLUDE_DIR nvrtc.h PATH_SUFFIXES ${toolkit}/include)
find_library(CUDA_STUB cuda PATHS ${CUDA_INCLUDE_DIR}/../lib/stubs NO_DEFAULT_PATH)
find_program(CUDA_PTXAS ptxas)
if(NOT (CUDA_INCLUDE_DIR AND CUDA_STUB AND CUDA_PTXAS))
  message(NOTICE "The CUDA plugin is not tested: nvrtc.h, the stub of libcuda or ptxas is missing "
                 "(`tools/dev test` gets them from conda-forge)")
  return()
endif()

include(../../tests/stand_in/StandIn.cmake)

file(GLOB sources CONFIGURE_DEPENDS stand_in/*.cpp)
tg_add_stand_in(cuda ${sources})
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(cuda_stand_in SYSTEM PUBLIC ${CUDA_INCLUDE_DIR})

tg_add_test(cuda . tg::core cuda_stand_in ${CMAKE_DL_LIBS})
target_compile_definitions(test_cuda PRIVATE TG_CUDA_STUB="${CUDA_STUB}")
add_dependencies(test_cuda tg_cuda tg_cpu)

set(libraries ${CMAKE_CURRENT_BINARY_DIR}/driver:${CUDA_INCLUDE_DIR}/../lib)
set(stand_in_environment LD_LIBRARY_PATH=${libraries} DEV=NV)
tg_stand_in_test(cuda driver)
tg_add_operators_test(cuda driver)

# The stand-in's devices are sm_90, sm_75 and sm_120.
tg_stand_in_test(conformance_cuda driver tg-conformance NV --quick)
tg_stand_in_test(conformance_cuda_whole "driver;slow" tg-conformance NV)
tg_stand_in_test(conformance_cuda_nvrtc "driver;slow" tg-conformance NV:CUDA --timeout 600)
foreach(dev 1::sm_70 1::sm_75 0::sm_80 2::sm_120)
  string(REGEX REPLACE .*: "" arch ${dev})
  tg_stand_in_test(conformance_cuda_${arch} "driver;slow" tg-conformance NV:${dev})
endforeach()
tg_stand_in_test(cuda_mnist "driver;slow" tg-mnist --steps 2 --batch 8 --test-samples 8)

set(assemble ${CMAKE_CURRENT_SOURCE_DIR}/assemble.sh ${CUDA_PTXAS} $<TARGET_FILE:tg-conformance>)
foreach(arch sm_70 sm_75 sm_80 sm_90 sm_120)
  tg_stand_in_test(cuda_ptxas_${arch} driver ${assemble} NV::${arch} --quick
                   abilities/fragments/* abilities/subgroups/* opcodes/f16*)
  tg_stand_in_test(cuda_ptxas_${arch}_whole "driver;slow" ${assemble} NV::${arch})
endforeach()
tg_stand_in_test(cuda_ptxas_nvrtc "driver;slow" ${assemble} NV:CUDA:sm_90 --quick)
tg_stand_in_test(cuda_workloads "driver;slow" ${CMAKE_CURRENT_SOURCE_DIR}/workloads.sh ${CUDA_PTXAS}
                 $<TARGET_FILE:tg-bench> $<TARGET_FILE:test_cuda>)

# CUDA 13 dropped sm_70. `tools/dev test --full` gets CUDA 12, which no other test may find.
set(cuda_12 ${PROJECT_SOURCE_DIR}/.cache/cuda12)
if(EXISTS ${cuda_12}/bin/ptxas)
  set(stand_in_environment LD_LIBRARY_PATH=${libraries}:${cuda_12}/lib)
  tg_stand_in_test(conformance_cuda_nvrtc_12 "driver;slow" tg-conformance NV:1:CUDA:sm_70 --quick)
  list(REMOVE_AT assemble 1)
  list(INSERT assemble 1 ${cuda_12}/bin/ptxas)
  tg_stand_in_test(cuda_ptxas_12 "driver;slow" ${assemble} NV::sm_70 --quick)
endif()

tg_add_missing_driver_test(cuda "libcuda.so.1: file too short" libcuda.so.1)

# The stub is what a machine with the toolkit and no driver may find.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stub)
file(CREATE_LINK ${CUDA_STUB} ${CMAKE_CURRENT_BINARY_DIR}/stub/libcuda.so.1 SYMBOLIC)
add_test(NAME cuda_stub COMMAND tg-devices)
set_tests_properties(cuda_stub PROPERTIES LABELS driver
                     ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/stub
                     PASS_REGULAR_EXPRESSION "no device: cuInit failed")
