// ZIPPER_ASSERT(condition) aborts if an internal invariant does not hold. It is active in builds
// with ZIPPER_ASSERTIONS, which the tests use, and evaluates nothing in others. Input and stored
// data are validated with a status instead.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace zipper {

#ifdef ZIPPER_ASSERTIONS
inline constexpr bool kAssertionsEnabled = true;
#else
inline constexpr bool kAssertionsEnabled = false;
#endif

[[noreturn]] inline void ReportFailedAssertion(const char* file, int line, const char* condition) {
  std::fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition);
  std::abort();
}

}  // namespace zipper

#define ZIPPER_ASSERT(...)                                               \
  do {                                                                   \
    if (::zipper::kAssertionsEnabled && !(__VA_ARGS__)) [[unlikely]] {   \
      ::zipper::ReportFailedAssertion(__FILE__, __LINE__, #__VA_ARGS__); \
    }                                                                    \
  } while (false)
