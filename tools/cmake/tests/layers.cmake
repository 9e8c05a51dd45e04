# Checks, on the sources and the binaries, that plugins and core know only the ABI of each other.
cmake_minimum_required(VERSION 3.25)

# forbid(RULE REGEX FOLDER...): no line of the product's sources in the folders matches.
function(forbid rule regex)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE files RELATIVE ${SOURCE} ${SOURCE}/${folder}/*)
    list(FILTER files INCLUDE REGEX "\\.[ch](pp)?$")
    list(FILTER files EXCLUDE REGEX "/tests/")
    if(NOT files)
      message(SEND_ERROR "found no sources in ${folder}")
    endif()
    foreach(file IN LISTS files)
      file(STRINGS ${SOURCE}/${file} lines REGEX "${regex}")
      if(lines)
        message(SEND_ERROR "${rule}, but ${file} has: ${lines}")
      endif()
    endforeach()
  endforeach()
endfunction()

function(list_symbols result binary which)
  execute_process(COMMAND ${NM} --dynamic --demangle --format=just-symbols ${which} ${binary}
                  OUTPUT_VARIABLE symbols OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${symbols}" PARENT_SCOPE)
endfunction()

# What a plugin would write to reach a header of the core or the loader.
file(GLOB folders RELATIVE ${SOURCE}/core ${SOURCE}/core/*)
file(GLOB headers RELATIVE ${SOURCE}/core/include ${SOURCE}/core/include/tg/*)
list(TRANSFORM folders APPEND /)
string(JOIN "|" core_paths ${folders} ${headers} core/ loader/)
forbid("a plugin includes only plugin_api" "#include [\"<](\\.\\./)*(${core_paths})" plugins plugin_api)

forbid("core and loader include no vendor's header"
       "#include [\"<](llvm|clang|CL/|OpenCL|cuda|nvrtc|hip/|hsa|vulkan|webgpu|level_zero|Metal|acl/)"
       core loader)
set(device "\"(CPU|REF|CL|OPENCL|CUDA|NV|AMD|HIP|VULKAN|WEBGPU|METAL|LEVEL_ZERO|ASCEND)\"")
forbid("core and loader compare no device's name"
       "[=!]= *${device}|${device} *[=!]=|(starts_with|find|compare)\\(${device}" core loader)

file(GLOB plugins ${LIBRARIES}/tg/tg_*)
if(NOT plugins)
  message(SEND_ERROR "found no plugins in ${LIBRARIES}/tg")
endif()
foreach(plugin IN LISTS plugins)
  list_symbols(exports ${plugin} --defined-only)
  if(NOT exports STREQUAL tg_plugin_entry)
    message(SEND_ERROR "${plugin} should export tg_plugin_entry alone, but exports:\n${exports}")
  endif()
  list_symbols(imports ${plugin} --undefined-only)
  if(imports MATCHES "(^|[\n ])tg(::|_)[^\n]*")
    message(SEND_ERROR "${plugin} imports ${CMAKE_MATCH_0}")
  endif()
endforeach()

list_symbols(symbols ${LIBRARIES}/libtg.so --extern-only)
if(symbols MATCHES "(llvm::|LLVM)[^\n]*")
  message(SEND_ERROR "libtg.so has LLVM's ${CMAKE_MATCH_0}")
endif()
