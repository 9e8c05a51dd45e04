find_package(Boost 1.74 CONFIG REQUIRED)
find_package(fmt REQUIRED)

add_library(tg_loader STATIC dev_string.cpp library.cpp plugin.cpp registry.cpp)
target_include_directories(tg_loader PUBLIC include)
target_link_libraries(tg_loader PUBLIC tg::plugin_api PRIVATE Boost::headers fmt::fmt ${CMAKE_DL_LIBS})

tg_add_test(loader tests tg_loader)
