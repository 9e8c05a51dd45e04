tg_add_plugin(cpu caches.cpp chip.cpp compiler.cpp native_code.cpp plugin.cpp thread_pool.cpp)
tg_link_llvm(tg_cpu x86codegen aarch64codegen runtimedyld)
