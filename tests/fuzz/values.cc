// Checks that values round-trip through FormatValue and ParseValue, and that CellParser agrees with
// ParseValue.
#include <array>

#include "client/formats/mapping/cell_parser.h"
#include "tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using zipper::formats::CheckOrAbort;
  zipper::formats::FuzzInput input(data, size);
  const auto type = static_cast<zipper::Type>(input.ConsumeChoice(8));
  const absl::TimeZone zone = zipper::FindTimeZone("Asia/Shanghai").value();
  std::string scratch;
  const auto strict = zipper::ParseValue(type, input.text, zone, scratch);
  if (strict.ok() && !strict->null) {
    const std::string text = zipper::FormatValue(type, *strict, zone);
    std::string reparse_scratch;
    CheckOrAbort(zipper::ParseValue(type, text, zone, reparse_scratch) == strict, text);
  }
  const zipper::formats::ValueOptions options{
      .decimal_mark = std::array{'\0', '.', ','}.at(input.ConsumeChoice(3)),
      .epoch_unit_nanos = input.ConsumeChoice(2) * 1'000'000'000,
      .encoded_times = input.ConsumeChoice(2) == 1};
  zipper::formats::CellParser parser(options, zone, input.ConsumeChoice(2) == 0 ? ',' : ';');
  const auto kind =
      options.encoded_times ? zipper::formats::Cell::kLiteral : zipper::formats::Cell::kUnquoted;
  const auto lenient = parser.Parse(type, {input.text, kind});
  // CellParser leaves JSON to the server.
  if (type != zipper::Type::kJson && strict.ok() && lenient.ok() && options.decimal_mark != ',' &&
      !options.encoded_times) {
    CheckOrAbort(*lenient == *strict, "ParseValue and CellParser differ");
  }
  return 0;
}
