find_package(Protobuf QUIET)
find_file(ONNX_PROTO onnx/onnx.proto PATH_SUFFIXES include)
if(NOT (TARGET protobuf::libprotobuf-lite AND Protobuf_PROTOC_EXECUTABLE AND ONNX_PROTO))
  message(NOTICE "tg::onnx and tg-run are left out: protobuf or onnx.proto is missing "
                 "(libprotobuf-dev, protobuf-compiler and libonnx-dev, which `tools/dev build` gets)")
  return()
endif()

# The messages get a namespace of tg's own, so that an application may link ONNX's library too.
file(READ ${ONNX_PROTO} schema)
string(REPLACE "package onnx;" "package tg.onnx.proto;" schema "${schema}")
# Debian's onnx.proto is older than these fields.
if(NOT schema MATCHES "attribute_proto = ")
  string(REPLACE "message FunctionProto {"
         "message FunctionProto { repeated AttributeProto attribute_proto = 11;" schema "${schema}")
endif()
if(NOT schema MATCHES "overload = ")
  string(REPLACE "message FunctionProto {" "message FunctionProto { optional string overload = 13;"
         schema "${schema}")
  string(REPLACE "message NodeProto {" "message NodeProto { optional string overload = 8;"
         schema "${schema}")
endif()
# It is generated now, so that clang-tidy needs no build.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(WRITE ${generated}/new/onnx.proto "${schema}")
execute_process(COMMAND ${Protobuf_PROTOC_EXECUTABLE} --cpp_out=lite:. onnx.proto
                WORKING_DIRECTORY ${generated}/new COMMAND_ERROR_IS_FATAL ANY)
foreach(file onnx.pb.h onnx.pb.cc)
  file(COPY_FILE ${generated}/new/${file} ${generated}/${file} ONLY_IF_DIFFERENT)
endforeach()

add_library(tg_onnx_messages STATIC ${generated}/onnx.pb.cc)
target_include_directories(tg_onnx_messages SYSTEM PUBLIC ${generated})
target_link_libraries(tg_onnx_messages PUBLIC protobuf::libprotobuf-lite)
set_target_properties(tg_onnx_messages PROPERTIES COMPILE_WARNING_AS_ERROR OFF)

tg_sources_by_folder(sources . ops export)
tg_add_public_library(onnx ${sources})
target_include_directories(tg_onnx PRIVATE .)
target_link_libraries(tg_onnx PUBLIC tg::core PRIVATE tg_onnx_messages fmt::fmt)
tg_optimise(1 tg_onnx tg_onnx_messages) # They build a graph once.

if(TG_BUILD_TESTS)
  add_subdirectory(tests)
endif()
