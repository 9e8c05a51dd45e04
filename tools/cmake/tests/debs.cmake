# Makes the .debs and installs them in a folder, with dpkg checking their dependencies against the
# system's packages. Applications then train from that, linked dynamically and statically.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/trainer.cmake)

expect(SUCCESS "" ${CMAKE_CPACK_COMMAND} --config ${BUILD}/CPackConfig.cmake -G DEB -B ${work}/debs)
set(root ${work}/root)
file(COPY /var/lib/dpkg/status DESTINATION ${root}/var/lib/dpkg)
# The packages' scripts call this, and the system's own cache is to be left alone.
file(MAKE_DIRECTORY ${work}/bin)
file(CREATE_LINK /bin/true ${work}/bin/ldconfig SYMBOLIC)

# install_debs(SUCCESS|FAILURE TEXT NAME...)
function(install_debs outcome text)
  list(TRANSFORM ARGN REPLACE .+ "${work}/debs/tg-\\0_${VERSION}_*.deb")
  file(GLOB files ${ARGN})
  expect(${outcome} "${text}" ${CMAKE_COMMAND} -E env PATH=${work}/bin:$ENV{PATH}:/usr/sbin:/sbin
         dpkg --root=${root} --force-not-root,script-chrootless --log=${work}/dpkg.log --install ${files})
endfunction()

install_debs(FAILURE "tg-plugin-cpu depends on tg-core" plugin-cpu)
install_debs(SUCCESS "Setting up tg-core" core plugin-cpu)
expect_training(dynamic ${root}/usr/lib -DTG_FROM=package -DCMAKE_PREFIX_PATH=${root}/usr)
expect(FAILURE "component \"static\" is not installed" ${CMAKE_COMMAND} ${work}/dynamic -DTG_FROM=archives)

install_debs(SUCCESS "Setting up tg-tools" *)
file(GLOB plugins RELATIVE ${BUILD}/lib/tg ${BUILD}/lib/tg/*.so)
foreach(plugin IN LISTS plugins)
  string(REGEX REPLACE "^tg_(.*)\\.so$" "tg-plugin-\\1" package ${plugin})
  string(REPLACE _ - package ${package})
  expect(SUCCESS "/tg/${plugin}" dpkg --root=${root} --listfiles ${package})
endforeach()
expect(SUCCESS "kernel: works" ${root}/usr/bin/tg-devices CPU)
expect(SUCCESS "Boost Software License" ${CMAKE_COMMAND} -E cat ${root}/usr/share/doc/tg-core/copyright)
expect(SUCCESS "LLVM Exceptions" ${CMAKE_COMMAND} -E cat ${root}/usr/share/doc/tg-plugin-cpu/copyright)

expect_training(static "the program" -DTG_FROM=archives -DCMAKE_PREFIX_PATH=${root}/usr)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${work}/static/trainer RESOLVED_DEPENDENCIES_VAR libraries)
if(libraries MATCHES "libtg|LLVM")
  message(FATAL_ERROR "the static application needs ${libraries}")
endif()
file(REMOVE_RECURSE ${work})
