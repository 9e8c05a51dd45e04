if(NOT TARGET tg::models)
  return()
endif()
find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tg-model ${sources})
target_link_libraries(tg-model PRIVATE tg::models CLI11::CLI11 fmt::fmt)
tg_optimise(0 tg-model)
