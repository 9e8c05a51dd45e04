include(${CMAKE_CURRENT_LIST_DIR}/tg-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tg-add-plugin.cmake)
