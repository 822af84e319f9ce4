// Crashes before each file operation of the writes that create, rewrite or delete archive files.
#include <gmock/gmock.h>

#include <filesystem>
#include <ranges>
#include <set>

#include "storage/archive/archive_file.h"
#include "tests/faults/simulated_node.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace zipper::test {
namespace {

class ArchiveCrashTest : public testing::Test {
 protected:
  using Write = std::function<absl::Status(storage::Store&)>;

  // Returns a disk with a table "t" of three keys and four loads, and `archive_count` archives.
  static DiskImage MakeImageWithArchives(int archive_count) {
    SimulatedNode node(CommitMode::kBatched);
    EXPECT_OK(node.Start());
    EXPECT_OK(node.store->CreateTable("t", MakeIdValueSchema()).status());
    for (int day = 1; day <= 4; ++day) {
      EXPECT_OK(
          node.LoadRows(MakeDeltaSpec(day), MakeIdValueRows(0, 3, absl::StrCat(day))).status());
    }
    for (int i = 0; i < archive_count; ++i) {
      const PruneSpec spec{.before = absl::StrCat("2000-01-0", i + 3), .archive = true};
      EXPECT_OK(node.store->Prune("t", spec).status());
    }
    node.store.reset();
    return node.disk.CaptureImage(FaultInjectionDisk::DataLoss::kNone);
  }

  // Returns the data directory and the archive of release 0.1.0.
  static DiskImage MakeLegacyImage() {
    const TempDir directory;
    const std::string fixture = GetSourcePath("tests/storage/format1/files.tar.gz");
    EXPECT_EQ(
        RunProgram({"tar", "-xzf", fixture, "-C", directory.path(), "data", "archive"}).exit_code,
        0);
    DiskImage image;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory.path())) {
      const std::string path = entry.path().lexically_relative(directory.path());
      image[entry.is_directory() ? path + "/" : path] =
          entry.is_directory() ? "" : ReadFile(entry.path());
    }
    return image;
  }

  // Returns the tables' contents, and the keys in each archive file.
  static std::string DumpTablesAndArchives(const SimulatedNode& node) {
    const absl::StatusOr<std::string> tables = node.VerifyAndDumpTables();
    EXPECT_OK(tables.status());
    std::multiset<std::string> key_lists;
    std::error_code no_directory;
    for (const auto& entry :
         std::filesystem::directory_iterator(node.options.archive_dir, no_directory)) {
      std::string keys = "\narchive:";
      const auto append_key = [&](std::string_view key) {
        keys += key;
        return false;
      };
      // Verify has checked the checksum, which is not known here.
      storage::CountArchivedHistory(*node.disk.env(), entry.path(), 0, append_key).IgnoreError();
      key_lists.insert(keys);
    }
    return tables.value_or("") + (std::views::join(key_lists) | std::ranges::to<std::string>());
  }

  // Expects a restart after any crash in `write` to find the tables and the archive directory both
  // as before it, or both as after it.
  static void ExpectWriteIsAtomic(const DiskImage& initial_image, const Write& write) {
    std::set<DiskImage> crash_images;
    SimulatedNode node(CommitMode::kBatched, initial_image);
    ASSERT_OK(node.Start());
    const std::string before = DumpTablesAndArchives(node);
    node.disk.SetFaultHook([&](const std::string& /*operation*/, const std::string& path) {
      // The other suites cover crashes within RocksDB's own operations.
      if (path.contains("archive") || path.contains("COMMITTED") || path.contains("PURGE")) {
        crash_images.insert(node.disk.CaptureImage(FaultInjectionDisk::DataLoss::kAll));
        crash_images.insert(node.disk.CaptureImage(FaultInjectionDisk::DataLoss::kNone));
      }
      return true;
    });
    ASSERT_OK(write(*node.store));
    node.disk.SetFaultHook(nullptr);
    const DiskImage final_image = node.disk.CaptureImage(FaultInjectionDisk::DataLoss::kAll);
    const std::string after = DumpTablesAndArchives(node);
    EXPECT_NE(after.substr(std::min(after.find("\narchive:"), after.size())),
              before.substr(std::min(before.find("\narchive:"), before.size())));

    const auto restart_and_dump = [](const DiskImage& image) {
      SimulatedNode restarted_node(CommitMode::kBatched, image);
      const absl::Status status = restarted_node.Start();
      return status.ok() ? DumpTablesAndArchives(restarted_node) : status.ToString();
    };
    for (const DiskImage& image : crash_images) {
      EXPECT_THAT(restart_and_dump(image), testing::AnyOf(before, after));
    }
    EXPECT_EQ(restart_and_dump(final_image), after);
  }
};

TEST_F(ArchiveCrashTest, PruneIsAtomic) {
  for (const int archive_count : {0, 1}) {
    ExpectWriteIsAtomic(MakeImageWithArchives(archive_count), [](storage::Store& store) {
      return store.Prune("t", {.before = "2000-01-04", .archive = true}).status();
    });
  }
}

TEST_F(ArchiveCrashTest, DiscardIsAtomic) {
  ExpectWriteIsAtomic(MakeImageWithArchives(2), [](storage::Store& store) {
    return store.Prune("t", {.before = "2000-01-05", .discard_archives = true}).status();
  });
}

TEST_F(ArchiveCrashTest, UnarchiveIsAtomic) {
  ExpectWriteIsAtomic(MakeImageWithArchives(1),
                      [](storage::Store& store) { return store.Unarchive("t").status(); });
}

TEST_F(ArchiveCrashTest, DropIsAtomic) {
  ExpectWriteIsAtomic(MakeImageWithArchives(2),
                      [](storage::Store& store) { return store.DropTable("t"); });
}

TEST_F(ArchiveCrashTest, EraseIsAtomic) {
  ExpectWriteIsAtomic(MakeImageWithArchives(2),
                      [](storage::Store& store) { return store.Erase("t", {"key1"}).status(); });
}

TEST_F(ArchiveCrashTest, EraseFromLegacyArchiveIsAtomic) {
  ExpectWriteIsAtomic(MakeLegacyImage(), [](storage::Store& store) {
    return store.Erase("people", {"a", "2"}).status();
  });
}

}  // namespace
}  // namespace zipper::test
