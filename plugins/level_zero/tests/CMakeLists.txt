find_path(OPENCL_INCLUDE_DIR CL/cl.h)
find_path(SPIRV_INCLUDE_DIR spirv/unified1/spirv.hpp)
find_library(OPENCL_LOADER libOpenCL.so.1)
find_program(SPIRV_VAL spirv-val)
find_program(OCLOC ocloc)
find_library(INTEL_CPU_RUNTIME intelocl PATHS ${PROJECT_SOURCE_DIR}/.cache/intel/lib/intel-ocl-cpu)
if(NOT (OPENCL_INCLUDE_DIR AND SPIRV_INCLUDE_DIR AND OPENCL_LOADER AND SPIRV_VAL AND OCLOC
        AND INTEL_CPU_RUNTIME))
  message(NOTICE "The LEVEL_ZERO plugin is not tested: OpenCL, SPIR-V's header, spirv-val, ocloc or "
                 "Intel's runtime for the CPU is missing (`tools/dev test` gets them)")
  return()
endif()
include(../../tests/stand_in/StandIn.cmake)

file(GLOB sources CONFIGURE_DEPENDS stand_in/*.cpp)
tg_add_stand_in(level_zero ${sources})
target_include_directories(level_zero_stand_in SYSTEM PUBLIC ${LEVEL_ZERO_INCLUDE_DIR}
                           PRIVATE ${OPENCL_INCLUDE_DIR} ${SPIRV_INCLUDE_DIR})
target_link_libraries(level_zero_stand_in PRIVATE ${OPENCL_LOADER})
# The loader unloads a driver as the process ends, while OpenCL's threads are still running.
target_link_options(level_zero_stand_in PRIVATE LINKER:-z,nodelete)
add_library(level_zero_driver MODULE exports/tables.cpp)
target_link_libraries(level_zero_driver PRIVATE level_zero_stand_in)
set_target_properties(level_zero_driver PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)

tg_add_test(level_zero . tg::core level_zero_stand_in ${CMAKE_DL_LIBS})
add_dependencies(test_level_zero tg_level_zero tg_cpu level_zero_driver)

# The runtime needs the newer C++ library that lies above it.
cmake_path(GET INTEL_CPU_RUNTIME PARENT_PATH runtime_folder)
set(stand_in_environment DEV=ZE ZE_ENABLE_ALT_DRIVERS=$<TARGET_FILE:level_zero_driver>
    ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1 ZE_ENABLE_HANDLE_LIFETIME=1
    OCL_ICD_VENDORS=${INTEL_CPU_RUNTIME} LD_LIBRARY_PATH=${runtime_folder}/..)
tg_stand_in_test(level_zero driver)
tg_add_operators_test(level_zero driver)
tg_stand_in_test(conformance_level_zero driver tg-conformance ZE --quick)
tg_stand_in_test(level_zero_mnist "driver;slow" tg-mnist --steps 2 --batch 8 --test-samples 8)
tg_stand_in_test(conformance_level_zero_whole "driver;slow" tg-conformance ZE --timeout 600)
tg_stand_in_test(conformance_level_zero_tgllp "driver;slow" tg-conformance ZE:2::tgllp --quick)

set(accept ${CMAKE_CURRENT_SOURCE_DIR}/accept.sh ${SPIRV_VAL} ${OCLOC})
tg_stand_in_test(level_zero_ocloc driver ${accept} dg2 $<TARGET_FILE:tg-conformance> --quick kernels
                 abilities/subgroups/* abilities/shared/*)
tg_stand_in_test(level_zero_ocloc_bools driver ${accept} dg2 $<TARGET_FILE:tg-conformance>
                 opcodes/bool*)
foreach(arch tgllp dg2 pvc)
  tg_stand_in_test(level_zero_ocloc_${arch} "driver;slow" ${accept} ${arch} $<TARGET_FILE:tg-conformance>)
  set_tests_properties(level_zero_ocloc_${arch} PROPERTIES TIMEOUT 5400)
endforeach()
set_tests_properties(conformance_level_zero_whole PROPERTIES TIMEOUT 5400)

tg_add_missing_driver_test(level_zero "libze_loader.so.1: file too short" libze_loader.so.1)
