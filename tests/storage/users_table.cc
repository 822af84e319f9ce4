#include "tests/storage/users_table.h"

#include <algorithm>
#include <fstream>

#include "absl/strings/str_cat.h"

namespace zipper::storage {

namespace fs = std::filesystem;

void UsersTableTest::CreateUsersTable() {
  ReopenStore();
  ASSERT_EQ(store_->CreateTable(kUsers, {.columns = {{"id"}, {"name"}}, .key = {"id"}}).status(),
            absl::OkStatus());
}

void UsersTableTest::ReopenStore() {
  store_.reset();
  store_ = Store::Open(options_).value();
}

void UsersTableTest::ApplyLoad(const std::string& date, const Rows& rows, LoadSpec spec) {
  spec.columns = {"id", "name"};
  spec.date = date;
  RowBlock block{.rows = rows.size(), .values = Block(2)};
  for (const auto& [id, name] : rows) {
    block.values[0].Append(Value::Text(id));
    block.values[1].Append(name ? Value::Text(*name) : Value::Null());
    block.deletes.push_back(name ? 0 : 1);
  }
  const std::unique_ptr<Load> load = store_->BeginLoad(kUsers, spec).value();
  ASSERT_EQ(load->Add(std::move(block)), absl::OkStatus());
  ASSERT_EQ(load->Finish(rows.size()).status(), absl::OkStatus());
}

std::vector<std::string> UsersTableTest::ExportVersions() const {
  const TableView view = GetView();
  std::vector<std::string> lines;
  const absl::Status status = view.Scan({}, [&](VersionBlock& block) {
    for (size_t i = 0; i < block.size(); ++i) {
      lines.push_back(absl::StrCat(
          std::string(block.values[0][i].text), " ", std::string(block.values[1][i].text), " [",
          view.calendar().Format(block.starts[i]), ",", view.calendar().FormatEnd(block.ends[i]),
          "] #", Number(block.surrogate_keys[i])));
    }
    return absl::OkStatus();
  });
  EXPECT_EQ(status, absl::OkStatus());
  return lines;
}

std::vector<fs::path> UsersTableTest::ListFiles(const std::string& directory,
                                                const std::string& suffix) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(directory)) {
    if (entry.is_regular_file() && entry.path().string().ends_with(suffix)) {
      files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

void UsersTableTest::FlipByte(const fs::path& file, size_t offset) {
  const char byte = test::ReadFile(file).at(offset);
  std::fstream stream(file, std::ios::binary | std::ios::in | std::ios::out);
  ASSERT_TRUE(stream.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(~byte)));
}

}  // namespace zipper::storage
