if(NOT TARGET tg::onnx)
  return()
endif()
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

add_executable(tg-run check.cpp files.cpp main.cpp)
target_link_libraries(tg-run PRIVATE tg::onnx CLI11::CLI11 fmt::fmt)
target_compile_definitions(tg-run PRIVATE TG_VERSION="${PROJECT_VERSION}")
if(NOT MSVC)
  # Its own code is never hot, and optimising CLI11 takes long.
  target_compile_options(tg-run PRIVATE -O0)
endif()
