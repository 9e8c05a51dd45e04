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
