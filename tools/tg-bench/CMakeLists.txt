find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

add_executable(tg-bench host_convnet.cpp main.cpp operations.cpp training.cpp)
target_link_libraries(tg-bench PRIVATE tg::core CLI11::CLI11 fmt::fmt)

if(TG_BUILD_TESTS)
  add_test(NAME bench_answers COMMAND tg-bench --check)
  set_tests_properties(bench_answers PROPERTIES
                       ENVIRONMENT TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endif()
