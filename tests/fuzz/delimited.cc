// Fuzzes the delimited reader, with each format and the options that affect splitting.
#include "client/formats/reader_factory.h"
#include "tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  zipper::formats::FuzzInput input(data, size);
  zipper::formats::TextLoader loader;
  loader.input_options.format = static_cast<zipper::formats::InputFormat>(input.ConsumeChoice(6));
  const unsigned escape_choice = input.ConsumeChoice(3);
  loader.input_options.escapes = escape_choice == 1;
  loader.input_options.no_escapes = escape_choice == 2;
  if (input.ConsumeChoice(2) == 1) {
    loader.input_options.null_texts = loader.row_options.values.null_texts = {"NULL", "0000-00-00"};
  }
  if (input.ConsumeChoice(2) == 1) loader.schema = zipper::formats::MakeSchema({"id"});
  loader.input_options.trim = input.ConsumeChoice(2) == 1;
  loader.input_options.skip_lines = input.ConsumeChoice(2);
  loader.schema.grain = static_cast<zipper::Grain>(input.ConsumeChoice(2));
  if (input.ConsumeChoice(2) == 1) {
    loader.column_options = {.order_column = "n", .delete_column = "size"};
  }
  if (input.ConsumeChoice(2) == 1) loader.input_options.file_columns = {"name", "id", "size"};
  zipper::formats::CheckLoadInvariants(loader, input.text);
  // Open it without expected columns, as `create --like` does.
  zipper::formats::OpenRecordReader(zipper::formats::MakeStringSource(input.text), "f", {}, {})
      .IgnoreError();
  return 0;
}
