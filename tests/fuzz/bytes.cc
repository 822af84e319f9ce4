// Fuzzes decompression and transcoding.
#include <array>

#include "tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr std::array kEncodings = {"", "gbk", "big5", "utf-16", "windows-1255", "iso-2022-jp"};
  zipper::formats::FuzzInput input(data, size);
  zipper::formats::TextLoader loader;
  loader.input_options.encoding = kEncodings.at(input.ConsumeChoice(kEncodings.size()));
  zipper::formats::CheckLoadInvariants(loader, input.text);
  return 0;
}
