# Installs tg and moves the result. Then it does what an application's author and a vendor would.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)

set(work ${BUILD}/moved-install)
set(prefix "${work}/moved here")
set(plugins "${prefix}/${LIBDIR}/tg")
set(ENV{TG_CACHE_DIR} ${work}/cache)

function(build_project source binary compiler)
  expect(SUCCESS "" ${CMAKE_COMMAND} -S ${source} -B ${binary} -G ${GENERATOR}
         "-DCMAKE_PREFIX_PATH=${prefix}" -DCMAKE_CXX_COMPILER=${compiler} "-DCMAKE_CXX_FLAGS=${FLAGS}")
  expect(SUCCESS "" ${CMAKE_COMMAND} --build ${binary})
endfunction()

# build_with_pkg_config(PACKAGE COMMAND...)
function(build_with_pkg_config package)
  set(ENV{PKG_CONFIG_PATH} "${prefix}/${LIBDIR}/pkgconfig")
  execute_process(COMMAND pkg-config --cflags --libs ${package} OUTPUT_VARIABLE flags
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(flags UNIX_COMMAND "${flags} ${FLAGS}")
  expect(SUCCESS "" ${ARGN} ${flags})
endfunction()

file(REMOVE_RECURSE ${work})
expect(SUCCESS "" ${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/first)
file(RENAME ${work}/first "${prefix}")
expect(SUCCESS "${plugins}/tg_cpu" "${prefix}/bin/tg-devices")

# Vulkan's compiler needs no driver, and none of the libraries that the build found.
if(EXISTS ${BUILD}/lib/tg/tg_vulkan.so)
  expect(SUCCESS "1 passed, 0 failed" "${prefix}/bin/tg-conformance" VK::f16 --compile-only
         kernels/load-and-store)
  file(GET_RUNTIME_DEPENDENCIES MODULES "${plugins}/tg_vulkan.so" RESOLVED_DEPENDENCIES_VAR libraries)
  list(FILTER libraries INCLUDE REGEX "/lib(glslang|SPIRV)[^/]*$")
  list(FILTER libraries EXCLUDE REGEX "/moved here/|^(/usr)?/lib")
  if(libraries)
    message(FATAL_ERROR "the installed Vulkan plugin still needs ${libraries}")
  endif()
endif()

# ---- An application ----

file(COPY ${CMAKE_CURRENT_LIST_DIR}/consumer DESTINATION ${work})
build_project(${work}/consumer ${work}/consumer/build ${CXX})
set(application ${work}/consumer/build/application)
expect(SUCCESS "22 on REF" ${application} REF)
expect(SUCCESS "22 on CPU" ${application} CPU)
expect(SUCCESS "from ${plugins}/tg_cpu" ${CMAKE_COMMAND} -E env DEBUG=1 ${application} CPU)

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${application} RESOLVED_DEPENDENCIES_VAR libraries)
list(TRANSFORM libraries REPLACE ".*/" "")
if(NOT libraries MATCHES "libtg" OR libraries MATCHES "LLVM")
  message(FATAL_ERROR "an application should need libtg and no LLVM, but needs ${libraries}")
endif()

build_with_pkg_config(tg ${CXX} -std=c++20 ${work}/consumer/application.cpp -o ${work}/by-hand)
expect(SUCCESS "22 on CPU" ${CMAKE_COMMAND} -E env "LD_LIBRARY_PATH=${prefix}/${LIBDIR}"
       ${work}/by-hand CPU)

# ---- The same application, with no LLVM ----

set(load_only ${CMAKE_COMMAND} -E env DEV=CPU "TG_PLUGIN_PATH=${plugins}/load-only")
set(deployed ${work}/consumer/build/deployed ${work}/saved.tgp)
expect(SUCCESS "" ${CMAKE_COMMAND} -E env DEV=CPU ${deployed} save)
expect(SUCCESS "the first result is 12" ${load_only} ${deployed})
expect(FAILURE "only runs saved programs" ${load_only} TG_CACHE_DIR=${work}/unused ${application})
file(SIZE "${plugins}/load-only/tg_cpu.so" plugin_bytes)
file(SIZE "${prefix}/${LIBDIR}/libtg.so" core_bytes)
math(EXPR bytes "${plugin_bytes} + ${core_bytes}")
if(bytes GREATER 10000000 AND CONFIGURATION STREQUAL Release)
  message(FATAL_ERROR "the core and the load-only plugin take ${bytes} bytes, over 10 MB")
endif()
file(REMOVE_RECURSE "${plugins}/load-only")

if(EXISTS ${BUILD}/bin/tg-run)
  expect(SUCCESS "" ${work}/consumer/build/exports ${work}/relu.onnx)
  expect(SUCCESS "Relu 1" "${prefix}/bin/tg-run" ${work}/relu.onnx --info)
endif()

# ---- A vendor ----

file(COPY "${prefix}/share/tg/template" DESTINATION ${work})
file(READ ${work}/template/plugin.cpp text)
string(REGEX REPLACE "[^\n]" "" newlines "${text}")
string(LENGTH "${newlines}" lines)
if(lines GREATER 300)
  message(FATAL_ERROR "the template has ${lines} lines, and should have at most 300")
endif()

# The vendor's compiler is not the core's, unless the two would bring different sanitizer runtimes.
if(FLAGS MATCHES -fsanitize)
  set(vendor_cxx ${CXX})
else()
  find_program(vendor_cxx NAMES clang++-22 clang++ REQUIRED)
endif()
build_project(${work}/template ${work}/template/build ${vendor_cxx})
expect(SUCCESS " 0 failed" ${CMAKE_CTEST_COMMAND} --test-dir ${work}/template/build --verbose
       --no-tests=error)
expect(SUCCESS "" ${CMAKE_COMMAND} --install ${work}/template/build --prefix "${work}/vendor")
file(GLOB_RECURSE installed ${work}/vendor/tg_template.so)
file(COPY ${installed} DESTINATION "${plugins}")
expect(SUCCESS "kernel: works" "${prefix}/bin/tg-devices" TEMPLATE)
expect(SUCCESS "the loss is off by" ${work}/consumer/build/trains TEMPLATE)
expect(SUCCESS "test accuracy" ${CMAKE_COMMAND} -E env DEV=TEMPLATE "${prefix}/bin/tg-mnist"
       --steps 2 --batch 8 --test-samples 8)

set(examples "${prefix}/share/tg/examples")
build_with_pkg_config(tg-plugin-api ${CC} -std=c99 -fPIC -shared "${examples}/plain_c.c" -lm
                      -o "${plugins}/tg_plain_c.so")
expect(SUCCESS "22 on PLAIN_C" ${application} PLAIN_C)
build_with_pkg_config(tg-plugin-sdk ${CXX} -std=c++20 -fPIC -shared [[-DTG_VERSION="1"]]
                      "${examples}/claim_matmul.cpp" -o "${plugins}/tg_claim_matmul.so")
expect(SUCCESS "22 on CLAIM_MATMUL" ${application} CLAIM_MATMUL)

# With only the interpreter left there is no default, and the error says where tg looked.
file(GLOB others "${plugins}/*")
list(FILTER others EXCLUDE REGEX "/tg_ref[^/]*$")
file(REMOVE ${others})
expect(FAILURE "looked in ${plugins}" ${application})
expect(FAILURE "used only with DEV=REF" ${application})
expect(FAILURE "looked in ${plugins}" ${application} CPU)
file(REMOVE_RECURSE "${plugins}")
expect(FAILURE "found no plugin" "${prefix}/bin/tg-devices")

file(REMOVE_RECURSE ${work})
