// Fuzzes the reader of JSON Lines and JSON arrays.
#include "tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  zipper::formats::FuzzInput input(data, size);
  zipper::formats::TextLoader loader;
  loader.input_options.format = zipper::formats::InputFormat::kJson;
  if (input.ConsumeChoice(2) == 1) loader.schema.columns[1].type = zipper::Type::kJson;
  if (input.ConsumeChoice(2) == 1) loader.input_options.null_texts = {"", "0"};
  if (input.ConsumeChoice(2) == 1) loader.column_options.missing = {"name", "size"};
  if (input.ConsumeChoice(2) == 1) loader.column_options.delete_column = "gone";
  zipper::formats::CheckLoadInvariants(loader, input.text);
  return 0;
}
