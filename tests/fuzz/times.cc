// Checks that ParseMomentLeniently agrees with ParseMoment on every text that ParseMoment accepts.
#include "client/formats/text/lenient_time.h"
#include "tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  zipper::formats::FuzzInput input(data, size);
  const absl::TimeZone zone =
      zipper::FindTimeZone(input.ConsumeChoice(2) == 0 ? "UTC" : "America/New_York").value();
  const auto strict = zipper::ParseMoment(input.text, zone);
  const auto order = static_cast<zipper::formats::DateOrder>(input.ConsumeChoice(3));
  const auto precise = zipper::formats::ParsePreciseTime(input.text, zone, order);
  zipper::formats::CheckOrAbort(!precise.ok() || (precise->nanos >= 0 && precise->nanos < 1000),
                                "nanos is out of range");
  const auto lenient = zipper::formats::ParseMomentLeniently(input.text, zone, order);
  zipper::formats::CheckOrAbort(!strict.ok() || lenient == strict,
                                "the strict and lenient results differ");
  zipper::formats::CheckOrAbort(
      strict.ok() || !lenient.ok() || zipper::formats::HasDateSyntax(input.text),
      "parsed although HasDateSyntax is false");
  return 0;
}
