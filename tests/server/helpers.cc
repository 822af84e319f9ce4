#include "tests/server/helpers.h"

#include <random>

#include "model/limits.h"

namespace zipper::test {

absl::Status CreateTable(Client& client, const std::string& table) {
  return client.Create(table, {.columns = {{"k"}, {"v"}}, .key = {"k"}}).status();
}

absl::StatusOr<Receipt> LoadRandomRows(Client& client, uint64_t row_count, size_t value_bytes,
                                       const std::string& date) {
  ZIPPER_ASSIGN_OR_RETURN(const auto load,
                          client.BeginLoad("t", {.columns = {"k", "v"}, .date = date}));
  std::minstd_rand random(row_count);
  std::string random_text(size_t{1} << 20, ' ');
  for (char& c : random_text) c = static_cast<char>('0' + (random() % 64));
  for (uint64_t row = 0; row < row_count;) {
    RowBlock block{.values = Block(2)};
    for (; row < row_count && block.rows * (value_bytes + 30) < kBlockBytes; ++row, ++block.rows) {
      block.values[0].Append(Value::Text(absl::StrCat(absl::Hex(row * 0x9E3779B97F4A7C15))));
      block.values[1].Append(
          Value::Text({&random_text[random() % (random_text.size() - value_bytes)], value_bytes}));
    }
    ZIPPER_RETURN_IF_ERROR(load->Add(std::move(block)));
  }
  return load->Finish();
}

std::string GetMetric(const TestServer& server, const std::string& series) {
  const std::string text = HttpGet(server.metrics_address(), "/metrics").body;
  const size_t line_offset = text.find("\n" + series + " ");
  if (line_offset == std::string::npos) return "";
  const size_t value_offset = line_offset + series.size() + 2;
  return text.substr(value_offset, text.find('\n', value_offset) - value_offset);
}

}  // namespace zipper::test
