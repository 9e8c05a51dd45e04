# Configures tg where llvm-config fails, and checks that no command names LLVM. With FULL, it also
# builds and installs the core and the vendor kit with LLVM's headers barred, and runs them.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)

set(work ${BUILD}/without-llvm-${FULL})
file(REMOVE_RECURSE ${work})
set(ENV{TG_CACHE_DIR} ${work}/cache)

# These come before any LLVM that the system has. Each of its C++ headers leads to one of them.
foreach(header llvm/Config/llvm-config.h llvm/Config/abi-breaking.h llvm-c/ExternC.h)
  file(WRITE ${work}/barred/${header} "#error LLVM is not present\n")
endforeach()
set(ENV{CPATH} ${work}/barred)
set(configure ${CMAKE_COMMAND} -S ${SOURCE} -B ${work}/build -G Ninja -DCMAKE_CXX_COMPILER=${CXX}
    -DCMAKE_CXX_FLAGS=-O0 -DCMAKE_UNITY_BUILD=ON -DTG_LLVM_CONFIG=${work}/absent
    -DCMAKE_DISABLE_FIND_PACKAGE_LLVM=ON -DCMAKE_DISABLE_FIND_PACKAGE_Protobuf=ON
    -DCMAKE_INSTALL_PREFIX=${work}/prefix)

expect(FAILURE "-DTG_WITH_LLVM=OFF" ${configure})
expect(SUCCESS "tg::onnx and tg-run are left out" ${configure} -DTG_WITH_LLVM=OFF)
file(READ ${work}/build/build.ninja commands)
string(REPLACE ${work} "" commands "${commands}")
string(REPLACE ${SOURCE} "" commands "${commands}")
if(commands MATCHES "[^\n]*[Ll][Ll][Vv][Mm][^\n]*")
  message(FATAL_ERROR "a build without LLVM has: ${CMAKE_MATCH_0}")
endif()
foreach(product libtg.so libtg_plugin_sdk.a tg_cpu.so tg_ref.so bin/tg-devices bin/tg-conformance)
  string(FIND "${commands}" ${product} position)
  if(position LESS 0)
    message(FATAL_ERROR "a build without LLVM lacks ${product}")
  endif()
endforeach()

if(FULL)
  expect(SUCCESS "" ${CMAKE_COMMAND} --build ${work}/build --target install)
  expect(SUCCESS "kernel: works" ${work}/prefix/bin/tg-devices REF)
  expect(SUCCESS "" ${CMAKE_COMMAND} -S ${work}/prefix/share/tg/template -B ${work}/template -G Ninja
         -DCMAKE_CXX_COMPILER=${CXX} -DCMAKE_PREFIX_PATH=${work}/prefix)
  expect(SUCCESS "" ${CMAKE_COMMAND} --build ${work}/template)
  expect(SUCCESS " 0 failed" ${work}/prefix/bin/tg-conformance --quick
         ${work}/template/lib/tg/tg_template.so)
endif()

file(REMOVE_RECURSE ${work})
