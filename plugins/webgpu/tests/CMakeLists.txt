# wgpu-native, but for a switch that loses the device. It answers to the library's name once loaded.
add_library(losing_wgpu MODULE losing/wgpu.c)
target_include_directories(losing_wgpu SYSTEM PRIVATE ${WGPU_INCLUDE_DIR} ${WEBGPU_INCLUDE_DIR})
target_link_options(losing_wgpu PRIVATE LINKER:-soname,libwgpu_native.so,--no-as-needed ${WGPU_LIBRARY})
target_compile_definitions(losing_wgpu PRIVATE TG_WGPU_LIBRARY="${WGPU_LIBRARY}")
set_target_properties(losing_wgpu PROPERTIES C_VISIBILITY_PRESET default)

tg_add_test(webgpu . tg::core ${CMAKE_DL_LIBS})
target_compile_definitions(test_webgpu PRIVATE TG_LOSING_WGPU="$<TARGET_FILE:losing_wgpu>")
add_dependencies(test_webgpu tg_webgpu losing_wgpu)
add_test(NAME webgpu_lost COMMAND test_webgpu [lost])

add_test(NAME webgpu_no_driver COMMAND tg-devices WEBGPU)
set_tests_properties(webgpu_no_driver PROPERTIES PASS_REGULAR_EXPRESSION "finds no adapter; install"
                     ENVIRONMENT "VK_DRIVER_FILES=/absent.json;VK_ICD_FILENAMES=/absent.json")

set(tests webgpu webgpu_lost)
if(TG_PLUGIN_OPENCL AND TG_PLUGIN_VULKAN)
  add_executable(relay relay/relay.cpp)
  target_link_libraries(relay PRIVATE tg::core)
  set_target_properties(relay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  # Each is loaded first once, and both before and after each other one.
  foreach(order "CPU;CL;VK;WEBGPU" "WEBGPU;VK;CL;CPU" "CL;WEBGPU;CPU;VK" "VK;CPU;WEBGPU;CL")
    string(REPLACE ";" "_" name "relay_${order}")
    add_test(NAME ${name} COMMAND relay ${order})
    list(APPEND tests ${name})
  endforeach()
endif()
set_tests_properties(${tests} PROPERTIES ENVIRONMENT TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
set_tests_properties(webgpu PROPERTIES FAIL_REGULAR_EXPRESSION "error: XDG_RUNTIME_DIR")
set_tests_properties(${tests} webgpu_no_driver PROPERTIES LABELS driver)
