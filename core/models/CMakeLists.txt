find_package(CURL 7.85 QUIET)
find_package(OpenSSL QUIET COMPONENTS Crypto)
find_library(PCRE2_LIBRARY pcre2-8)
find_library(UTF8PROC_LIBRARY utf8proc)
find_library(SNDFILE_LIBRARY sndfile)
find_library(SOXR_LIBRARY soxr)
if(NOT (CURL_FOUND AND OPENSSL_FOUND AND PCRE2_LIBRARY AND UTF8PROC_LIBRARY AND SNDFILE_LIBRARY
        AND SOXR_LIBRARY AND TARGET tg::onnx))
  message(NOTICE "tg::models and tg-model are left out: libcurl, OpenSSL, PCRE2, utf8proc, "
                 "libsndfile, soxr or tg::onnx is missing (`tools/dev build` gets them)")
  return()
endif()
find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_path(SNDFILE_INCLUDE_DIR sndfile.h REQUIRED)
find_path(SOXR_INCLUDE_DIR soxr.h REQUIRED)
find_package(nlohmann_json REQUIRED)

tg_sources_by_folder(sources checkpoint diffusion hub jinja speech text tokenizer vision)
tg_add_public_library(models ${sources})
target_include_directories(tg_models PRIVATE .)
target_include_directories(tg_models SYSTEM PRIVATE ${PCRE2_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR}
                           ${SNDFILE_INCLUDE_DIR} ${SOXR_INCLUDE_DIR})
target_link_libraries(tg_models PUBLIC tg::core PRIVATE tg::onnx CURL::libcurl OpenSSL::Crypto
                      ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY} ${SNDFILE_LIBRARY} ${SOXR_LIBRARY}
                      fmt::fmt nlohmann_json::nlohmann_json)
tg_optimise(1 tg_models) # The time goes to kernels.

if(TG_BUILD_TESTS)
  add_subdirectory(tests)
  add_subdirectory(tests/media)
endif()
