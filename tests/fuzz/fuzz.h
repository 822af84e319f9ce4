// Helpers shared by the fuzz targets.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "model/utf8.h"
#include "tests/formats/text_loader.h"

namespace zipper::formats {

// Splits a fuzzer input: the first two bytes select options, and the rest is the text.
struct FuzzInput {
  FuzzInput(const uint8_t* data, size_t size)
      : option_bits(size > 1 ? data[0] + (data[1] * 256U) : 0),
        text(size > 1 ? std::string(reinterpret_cast<const char*>(data) + 2, size - 2) : "") {}

  // Consumes and returns a value in [0, `count`) from the option bytes.
  unsigned ConsumeChoice(unsigned count) {
    const unsigned choice = option_bits % count;
    option_bits /= count;
    return choice;
  }

  unsigned option_bits;
  std::string text;
};

inline void CheckOrAbort(bool condition, std::string_view message) {
  if (condition) return;
  std::fwrite(message.data(), 1, message.size(), stderr);
  std::abort();
}

// Checks that any `text` yields either well-formed blocks of valid UTF-8, or an error message that
// starts with the file name.
inline void CheckLoadInvariants(TextLoader& loader, const std::string& text) {
  const absl::Status status = loader.ReadBlocks(text, [](const RowBlock& block) {
    for (const Column& column : block.values) {
      for (size_t row = 0; row < block.rows; ++row) {
        CheckOrAbort(IsUtf8(column[row].text), "a value is not valid UTF-8");
      }
    }
    for (const Column* column : {&block.times, &block.ends, &block.orders}) {
      CheckOrAbort(column->empty() || column->CheckShape(block.rows).ok(),
                   "a time or order column has the wrong length");
    }
    CheckOrAbort(block.deletes.empty() || block.deletes.size() == block.rows,
                 "block.deletes has the wrong length");
    CheckOrAbort(block.lines.size() == block.rows, "block.lines has the wrong length");
    return absl::OkStatus();
  });
  const std::string message(status.message());
  CheckOrAbort(status.ok() || (message.starts_with(loader.file_name + ":") && IsUtf8(message)),
               message);
}

}  // namespace zipper::formats
