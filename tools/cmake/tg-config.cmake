include(${CMAKE_CURRENT_LIST_DIR}/tg-targets.cmake)
