// CHL_HAS_ASAN and CHL_HAS_TSAN say which sanitizer is on. GCC and Clang tell it differently.
#ifndef CHL_BASE_SANITIZERS_H
#define CHL_BASE_SANITIZERS_H

#ifdef __has_feature
#define CHL_HAS_FEATURE(name) __has_feature(name)
#else
#define CHL_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || CHL_HAS_FEATURE(address_sanitizer)
#define CHL_HAS_ASAN 1
#else
#define CHL_HAS_ASAN 0
#endif

#if defined(__SANITIZE_THREAD__) || CHL_HAS_FEATURE(thread_sanitizer)
#define CHL_HAS_TSAN 1
#else
#define CHL_HAS_TSAN 0
#endif

#endif
