# It needs nothing of Apple's: the Objective-C runtime and Metal are opened at run time.
tg_add_plugin(metal commands.cpp compiler.cpp device.cpp dialect.cpp objc.cpp plugin.cpp)

if(TG_BUILD_TESTS AND NOT APPLE)
  add_subdirectory(tests)
endif()
