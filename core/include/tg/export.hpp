#pragma once

#if defined(TG_STATIC)
#define TG_API
#elif !defined(_WIN32)
#define TG_API __attribute__((visibility("default")))
#elif defined(TG_BUILDING_CORE)
#define TG_API __declspec(dllexport)
#else
#define TG_API __declspec(dllimport)
#endif

/// Keeps a private member of an exported class out of the library's symbols.
#ifdef _WIN32
#define TG_LOCAL
#else
#define TG_LOCAL __attribute__((visibility("hidden")))
#endif
