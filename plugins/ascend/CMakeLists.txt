# It needs nothing of Huawei's: AscendCL and the compiler are found at run time.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tg_add_plugin(ascend ${sources})
target_link_libraries(tg_ascend PRIVATE fmt::fmt)

if(TG_BUILD_TESTS)
  add_subdirectory(tests)
endif()
