include(${CMAKE_CURRENT_LIST_DIR}/../../../tools/cmake/tests/expect.cmake)

expect(FAILURE "${REASON}" ${DEVICES} ${NAME})
expect(SUCCESS "\"default\": \"CPU" ${DEVICES} --json)
