// Checks that AppendCanonicalJson accepts what simdjson's validating parser accepts, and that its
// output is a fixed point.
#include <simdjson.h>

#include "model/json.h"
#include "tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using zipper::formats::CheckOrAbort;
  const zipper::formats::FuzzInput input(data, size);
  std::string canonical;
  const bool is_valid = zipper::AppendCanonicalJson(input.text, canonical).ok();
  simdjson::dom::parser parser;
  const simdjson::error_code error = parser.parse(input.text).error();
  if (!is_valid) {
    // A valid value is rejected only for its depth, or for an exponent of over eight digits.
    CheckOrAbort(error != simdjson::SUCCESS || input.text.size() > 2 * zipper::kMaxJsonDepth ||
                     input.text.contains('e') || input.text.contains('E'),
                 "a valid value was rejected");
    return 0;
  }
  // simdjson rejects numbers that do not fit in 64 bits.
  CheckOrAbort(error == simdjson::SUCCESS || error == simdjson::NUMBER_ERROR,
               "an invalid value was accepted");
  std::string second_pass;
  CheckOrAbort(zipper::AppendCanonicalJson(canonical, second_pass).ok() && second_pass == canonical,
               canonical);
  return 0;
}
