# An application that ships with tg's core and the CPU plugin that cannot compile.
cmake_minimum_required(VERSION 3.25)
project(application LANGUAGES CXX)
find_package(tg 1.0 REQUIRED)

add_executable(application main.cpp)
target_link_libraries(application PRIVATE tg::core)
set_target_properties(application PROPERTIES INSTALL_RPATH $ORIGIN)

install(TARGETS application DESTINATION .)
install(IMPORTED_RUNTIME_ARTIFACTS tg::core DESTINATION .)
install(FILES $<TARGET_FILE_DIR:tg::core>/tg/load-only/tg_cpu.so DESTINATION tg)
