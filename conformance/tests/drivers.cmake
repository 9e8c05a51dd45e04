# The plugins for GPUs, on the installed drivers.

# tg_add_driver_tests(NAME DEV): they fail where the plugin was left out, or has no driver.
function(tg_add_driver_tests name dev)
  # A driver that runs on the CPU takes long to compile, and a large batch takes long to run.
  add_test(NAME conformance_${name} COMMAND tg-conformance ${dev} --quick)
  add_test(NAME conformance_${name}_whole COMMAND tg-conformance ${dev} --timeout 600)
  add_test(NAME gradient_${name} COMMAND tg-conformance ${dev} training/convnet --batch 512
           --timeout 1500)
  set_tests_properties(conformance_${name} PROPERTIES LABELS driver)
  set_tests_properties(conformance_${name}_whole gradient_${name} PROPERTIES LABELS "driver;slow")
  # It compiles thousands of kernels, and PoCL takes most of a second for each on a busy machine.
  set_tests_properties(conformance_${name}_whole PROPERTIES TIMEOUT 5400)
endfunction()

foreach(name amd level_zero opencl vulkan webgpu)
  string(TOUPPER TG_PLUGIN_${name} wanted)
  if(NOT ${wanted})
    continue()
  endif()
  # The others run on stand-ins.
  if(name MATCHES "opencl|vulkan|webgpu")
    tg_add_driver_tests(${name} ${name})
  endif()
  if(name STREQUAL webgpu AND NOT TARGET tg_webgpu AND NOT EXISTS ${PROJECT_SOURCE_DIR}/.cache/conda)
    message(NOTICE "The WEBGPU plugin is not tested: it needs packages from conda-forge")
    set_tests_properties(conformance_webgpu conformance_webgpu_whole gradient_webgpu PROPERTIES DISABLED ON)
  endif()
  # As a script, a plugin's CMakeLists.txt gets through only if it gives up before its first target.
  add_test(NAME left_out_${name} COMMAND ${CMAKE_COMMAND} -DCMAKE_FIND_ROOT_PATH=/absent
           -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY
           -P ${PROJECT_SOURCE_DIR}/plugins/${name}/CMakeLists.txt)
  set_tests_properties(left_out_${name} PROPERTIES PASS_REGULAR_EXPRESSION "plugin is left out"
                       FAIL_REGULAR_EXPRESSION "CMake Error")
endforeach()

if(TG_PLUGIN_OPENCL)
  tg_add_driver_tests(opencl_groups CL::groups)

  find_library(OCLGRIND_DRIVER oclgrind-rt-icd PATH_SUFFIXES oclgrind)
  add_test(NAME opencl_oclgrind COMMAND tg-conformance CL::groups --quick ~training/steps
           --timeout 600)
  # Its interpreter lacks instructions that its optimiser emits. Each report names a kernel.
  set_tests_properties(opencl_oclgrind PROPERTIES LABELS "driver;slow"
    ENVIRONMENT "OCL_ICD_VENDORS=${OCLGRIND_DRIVER};OCLGRIND_DATA_RACES=1;OCLGRIND_CHECK_API=1;OCLGRIND_BUILD_OPTIONS=-cl-opt-disable"
    FAIL_REGULAR_EXPRESSION "Kernel: ;OpenCL runtime error;OCLGRIND FATAL")
endif()

if(TG_PLUGIN_VULKAN)
  add_test(NAME vulkan_validation COMMAND tg-mnist --steps 2 --batch 8 --test-samples 8)
  set(checks VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
  set(layer VK_LAYER_KHRONOS_validation)
  # The loader passes over a layer that is missing, so its log must show that this one was used.
  set_tests_properties(vulkan_validation conformance_vulkan conformance_vulkan_whole PROPERTIES
    ENVIRONMENT "DEV=VK;VK_INSTANCE_LAYERS=${layer};VK_LAYER_ENABLES=${checks};VK_LOADER_DEBUG=layer;TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache"
    PASS_REGULAR_EXPRESSION "Insert instance layer .?${layer}.*(test accuracy|\n[0-9]+ passed, 0 failed)"
    FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")
  set_tests_properties(vulkan_validation PROPERTIES LABELS driver)
endif()
