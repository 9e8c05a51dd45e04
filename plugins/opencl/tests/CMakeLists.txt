add_library(faulty_opencl_layer SHARED layer/layer.cpp)
target_include_directories(faulty_opencl_layer SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})

tg_add_test(opencl . tg::core faulty_opencl_layer)
target_compile_definitions(test_opencl PRIVATE TG_LAYER="$<TARGET_FILE:faulty_opencl_layer>")
add_dependencies(test_opencl tg_opencl)
set_tests_properties(opencl PROPERTIES LABELS driver)
