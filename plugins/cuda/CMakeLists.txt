# It needs nothing of NVIDIA's: the driver and NVRTC are opened at run time.
tg_add_plugin(cuda commands.cpp compiler.cpp device.cpp dialect.cpp discovery.cpp driver.cpp
              emitter.cpp graph.cpp nvrtc.cpp plugin.cpp queue.cpp target.cpp tensor_cores.cpp)
tg_link_llvm(tg_cuda nvptxcodegen)

if(TG_BUILD_TESTS)
  add_subdirectory(tests)
endif()
