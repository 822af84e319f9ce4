// Checks that arbitrary strings round-trip through every output format.
#include <array>

#include "absl/strings/str_split.h"
#include "client/formats/output/block_writer.h"
#include "model/utf8.h"
#include "tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using enum zipper::formats::OutputFormat;
  using zipper::Column, zipper::Type, zipper::Value, zipper::formats::CheckOrAbort;
  zipper::formats::FuzzInput input(data, size);
  const zipper::formats::OutputFormat format =
      std::array{kCsv, kTsv, kHive, kJson, kExcel}.at(input.ConsumeChoice(5));
  const std::vector<std::string> cells = absl::StrSplit(input.text, '~');
  if (!zipper::IsUtf8(input.text)) return -1;
  zipper::Block block = {Column(), Column(), Column(Type::kDate), Column(Type::kDate)};
  std::string expected;
  for (size_t i = 0; i + 1 < cells.size(); i += 2) {
    block[0].Append(Value::Text(cells[i]));
    block[1].Append(Value::Text(cells[i + 1]));
    block[2].Append(Value::Int(0));
    block[3].Append(Value::Int(1));
    expected += cells[i] + "|" + cells[i + 1] + " @1970-01-01..1970-01-02\n";
  }
  std::string text;
  const auto writer = zipper::formats::MakeBlockWriter(
      {{"id"}, {"name"}, {"start_date", Type::kDate}, {"end_date", Type::kDate}},
      {.format = format}, [&](std::string_view chunk) {
        text += chunk;
        return absl::OkStatus();
      });
  CheckOrAbort(writer->WriteBlock(block).ok() && writer->Finish().ok(), "the writer failed");
  zipper::formats::TextLoader loader{.schema = zipper::formats::MakeSchema({"id", "name"})};
  // Hive text has no header, so its first value could equal a BOM or a binary format's magic
  // number.
  if (format == kHive && text.find_first_of("\xEFPBO") == 0) return -1;
  if (format == kHive) loader.file_name = "f.hive";
  const std::string actual = loader.ParseRows(text);
  CheckOrAbort(actual == expected, actual);
  return 0;
}
