// Fuzzes the Debezium, Canal and Maxwell decoders.
#include <array>

#include "tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using enum zipper::formats::InputFormat;
  zipper::formats::FuzzInput input(data, size);
  zipper::formats::TextLoader loader;
  loader.input_options.format = std::array{kDebezium, kCanal, kMaxwell}.at(input.ConsumeChoice(3));
  loader.schema.columns[1].type = static_cast<zipper::Type>(input.ConsumeChoice(8));
  loader.column_options.missing = {"name", "size"};
  loader.row_options.values.encoded_times = loader.input_options.format == kDebezium;
  loader.row_options.values.epoch_unit_nanos = input.ConsumeChoice(2) * 1'000'000;
  loader.row_options.values.encoded_json = loader.input_options.format != kMaxwell;
  if (input.ConsumeChoice(2) == 1) {
    loader.row_options.values.column_epoch_unit_nanos = {{"name", 1}};
    loader.input_options.null_texts = loader.row_options.values.null_texts = {"0000-00-00"};
  }
  zipper::formats::CheckLoadInvariants(loader, input.text);
  return 0;
}
