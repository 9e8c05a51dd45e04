# Makes the .tar.gz, and trains from what it holds.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/trainer.cmake)

expect(SUCCESS "" ${CMAKE_CPACK_COMMAND} --config ${BUILD}/CPackConfig.cmake -G TGZ -B ${work}/packed)
file(GLOB archive ${work}/packed/tg-${VERSION}-*.tar.gz)
file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${work}/unpacked)
file(GLOB prefix ${work}/unpacked/*)
expect(SUCCESS "kernel: works" ${prefix}/bin/tg-devices CPU)
expect(SUCCESS "LLVM Exceptions" ${CMAKE_COMMAND} -E cat ${prefix}/share/doc/tg-plugin-cpu/copyright)
expect_training(unpacked-trainer ${prefix} -DTG_FROM=package -DCMAKE_PREFIX_PATH=${prefix})
file(REMOVE_RECURSE ${work})
