# For CPack: a .deb of each component, and one .tar.gz of them all.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "the tg authors")
set(CPACK_PACKAGE_VENDOR "the tg authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "C++20 tensor library and deep-learning compiler")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
string(TOLOWER tg-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_PACKAGE_FILE_NAME)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_COMPONENTS_ALL ${TG_COMPONENTS})

list(REMOVE_DUPLICATES TG_MISSING_NOTICES)
set(CPACK_TG_MISSING_NOTICES ${TG_MISSING_NOTICES})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/require-notices.cmake)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib)

# tg_describe_deb(COMPONENT DESCRIPTION [DEPENDS PACKAGE...] [RECOMMENDS PACKAGE...])
function(tg_describe_deb component description)
  cmake_parse_arguments(PARSE_ARGV 2 deb "" "" "DEPENDS;RECOMMENDS")
  string(TOUPPER CPACK_DEBIAN_${component} prefix)
  set(${prefix}_DESCRIPTION ${description} PARENT_SCOPE)
  foreach(field DEPENDS RECOMMENDS)
    list(JOIN deb_${field} ", " packages)
    set(${prefix}_PACKAGE_${field} "${packages}" PARENT_SCOPE)
  endforeach()
endfunction()

# These are built together with the core. A plugin needs only the ABI's major version.
set(same_core "tg-core (= ${PROJECT_VERSION})")
math(EXPR next_major "${PROJECT_VERSION_MAJOR} + 1")
set(any_core "tg-core (>= ${PROJECT_VERSION_MAJOR})" "tg-core (<< ${next_major})")

set(for_tools ${same_core})
foreach(component onnx models plugin-ref)
  if(component IN_LIST TG_COMPONENTS)
    list(APPEND for_tools "tg-${component} (= ${PROJECT_VERSION})")
  endif()
endforeach()

tg_describe_deb(core "The library, its headers, the kit for writing plugins, and the manual."
                RECOMMENDS tg-plugin-cpu)
tg_describe_deb(static "The core and the CPU plugin as static libraries." DEPENDS ${same_core}
                libexif-dev libfmt-dev libjpeg-dev libpng-dev libxxhash-dev libzstd-dev llvm-22-dev
                zlib1g-dev)
tg_describe_deb(onnx ${purpose_onnx}. DEPENDS ${same_core})
tg_describe_deb(models ${purpose_models}. DEPENDS ${same_core} "tg-onnx (= ${PROJECT_VERSION})")
tg_describe_deb(mpi ${purpose_mpi}. DEPENDS ${same_core} RECOMMENDS openmpi-bin)
list(JOIN TG_TOOLS ", " tools)
tg_describe_deb(tools "${tools}." DEPENDS ${for_tools} RECOMMENDS tg-plugin-cpu)

set(driver_plugin-level-zero libze1)
set(driver_plugin-opencl ocl-icd-libopencl1)
set(driver_plugin-vulkan libvulkan1)
foreach(component IN LISTS TG_COMPONENTS)
  if(component MATCHES "^plugin-(.*)")
    tg_describe_deb(${component} "The backend ${CMAKE_MATCH_1}." DEPENDS ${any_core}
                    RECOMMENDS ${driver_${component}})
  endif()
endforeach()

include(CPack)
