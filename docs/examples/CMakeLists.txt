add_executable(tg-mnist mnist.cpp)
target_link_libraries(tg-mnist PRIVATE tg::core)
