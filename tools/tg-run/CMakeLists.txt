if(NOT TARGET tg::onnx)
  return()
endif()
find_package(CLI11 REQUIRED)

add_executable(tg-run check.cpp files.cpp main.cpp)
target_link_libraries(tg-run PRIVATE tg::onnx CLI11::CLI11 fmt::fmt)
# Its own code is never hot, and optimising CLI11 takes long.
tg_optimise(0 tg-run)
