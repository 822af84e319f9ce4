// A test fixture: a store with one table, users (id, name), whose files are not compressed.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/store.h"
#include "tests/support/temp_dir.h"

namespace zipper::storage {

class UsersTableTest : public testing::Test {
 protected:
  static constexpr const char* kUsers = "users";
  // Maps an id to its name; nullopt deletes the key.
  using Rows = std::map<std::string, std::optional<std::string>>;

  void SetUp() override { CreateUsersTable(); }
  // Opens the store first.
  void CreateUsersTable();
  void ReopenStore();
  void ApplyLoad(const std::string& date, const Rows& rows, LoadSpec spec = {});
  TableView GetView() const { return store_->GetView(kUsers).value(); }
  // Returns every version, as "id name [start,end] #surrogate key".
  std::vector<std::string> ExportVersions() const;

  // Returns the sorted paths of all files under `directory` that end with `suffix`.
  static std::vector<std::filesystem::path> ListFiles(const std::string& directory,
                                                      const std::string& suffix = "");
  static void FlipByte(const std::filesystem::path& file, size_t offset);

  test::TempDir dir_;
  StoreOptions options_{
      .data_dir = dir_ / "data", .archive_dir = dir_ / "archive", .compress = false};
  std::unique_ptr<Store> store_;
};

}  // namespace zipper::storage
