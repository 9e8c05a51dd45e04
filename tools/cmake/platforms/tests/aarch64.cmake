# The host saves programs for AArch64, and chips that qemu-user emulates run them or refuse.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/../../tests/expect.cmake)

set(work ${BUILD}/${NAME})
file(MAKE_DIRECTORY ${work})
set(in_work ${CMAKE_COMMAND} -E chdir ${work})
set(ENV{TG_CACHE_DIR} ${work})
set(ENV{TG_THREADS} 3)

# try(ARCH CHIP OUTCOME TEXT)
function(try arch chip outcome text)
  set(ENV{TG_TEST_DEV} CPU::${arch})
  file(REMOVE ${work}/net.tgp)
  expect(SUCCESS "passed" ${in_work} ${SAVER} [.save])
  expect(${outcome} "${text}" ${in_work} ${EMULATOR} -cpu ${chip} ${TESTS} [.run])
endfunction()

try(aarch64 cortex-a53 SUCCESS "All tests passed")
try(aarch64,neoverse-n1 neoverse-n1 SUCCESS "All tests passed")
try(aarch64,neoverse-v1 max SUCCESS "All tests passed")
try(aarch64,neoverse-n1 cortex-a53 FAILURE "dotprod")
try(x86_64 max FAILURE "x86_64")
