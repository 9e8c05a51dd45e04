cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(tg 1.0 REQUIRED)

foreach(name application deployed trains)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE tg::core)
endforeach()

if(TARGET tg::onnx)
  add_executable(exports exports.cpp)
  target_link_libraries(exports PRIVATE tg::onnx)
endif()
