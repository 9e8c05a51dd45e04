if(WIN32)
  return() # It has not been ported.
endif()

find_package(CLI11 REQUIRED)

add_executable(tg-bench host_convnet.cpp limits.cpp main.cpp operations.cpp overheads.cpp sweep.cpp
                        training.cpp transformer.cpp workload.cpp)
target_link_libraries(tg-bench PRIVATE tg::core tg::plugin_sdk CLI11::CLI11 fmt::fmt)
set_source_files_properties(limits.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS "-O2;-ffp-contract=fast")
if(TARGET tg::onnx AND TARGET tg::models)
  target_sources(tg-bench PRIVATE models.cpp)
  target_link_libraries(tg-bench PRIVATE tg::onnx tg::models)
  target_compile_definitions(tg-bench PRIVATE TG_BENCH_HAS_MODELS)
endif()

add_executable(tg-first-result EXCLUDE_FROM_ALL first_result.cpp)
target_link_libraries(tg-first-result PRIVATE tg::core)

if(TG_BUILD_TESTS)
  add_test(NAME bench_answers COMMAND tg-bench --check)
  add_test(NAME bench_sweep COMMAND tg-bench --check sweep)
  add_test(NAME bench_report COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/tests/report_test.py)
  set_tests_properties(bench_answers bench_sweep PROPERTIES
                       ENVIRONMENT TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endif()
