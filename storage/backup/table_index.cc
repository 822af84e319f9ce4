#include "storage/backup/table_index.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "storage/backup/backup_manifest.h"
#include "storage/backup/checksummed_file.h"
#include "storage/engine/database.h"
#include "storage/util/file_util.h"

namespace zipper::storage {
namespace {

// Stands for the number of the backup that contains the index, so that a backup can be renamed.
constexpr uint64_t kOwnBackupNumber = 0;

std::string GetTableIndexPath(const std::string& backup_path) { return backup_path + "/TABLES"; }

bool ParseIndexLine(absl::string_view line, IndexedTable& table) {
  const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
  if (fields.size() != 4) return false;
  table.name = std::string(fields[0]);
  return ValidateTableName(table.name).ok() && absl::SimpleHexAtoi(fields[1], &table.table_id) &&
         absl::SimpleAtoi(fields[2], &table.next_surrogate_key) &&
         absl::SimpleAtoi(fields[3], &table.backup_number);
}

// Lists the backup's own tables. A backup with a corrupt manifest has none that can be restored.
absl::StatusOr<TableIndex> DeriveIndex(Resources& resources, uint64_t backup_number) {
  const std::string backup_path = GetBackupPath(resources.options().backup_dir, backup_number);
  const absl::StatusOr<BackupManifest> manifest =
      BackupManifest::Read(resources.env(), backup_path);
  if (HasReason(manifest.status(), Reason::kDamaged)) return TableIndex();
  ZIPPER_RETURN_IF_ERROR(manifest.status());
  TableIndex index;
  for (const std::string& name : manifest->ListTables()) {
    IndexedTable& table =
        index.emplace_back(IndexedTable{.name = name, .backup_number = backup_number});
    if (const auto copy = OpenTableCopy(resources, GetBackupTablePath(backup_path, name));
        copy.ok()) {
      table.table_id = (*copy)->state.table_id();
      table.next_surrogate_key = (*copy)->state.next_surrogate_key();
    }
  }
  return index;
}

}  // namespace

absl::Status WriteTableIndex(Resources& resources, const std::string& backup_path,
                             uint64_t backup_number, const TableIndex& index) {
  std::vector<std::string> lines;
  for (const IndexedTable& table : index) {
    lines.push_back(absl::StrCat(
        table.name, " ", absl::Hex(table.table_id, absl::kZeroPad16), " ", table.next_surrogate_key,
        " ", table.backup_number == backup_number ? kOwnBackupNumber : table.backup_number));
  }
  return WriteChecksummedLines(resources.env(), GetTableIndexPath(backup_path), lines);
}

absl::StatusOr<std::optional<TableIndex>> ReadStoredTableIndex(Resources& resources,
                                                               uint64_t backup_number) {
  const std::string path =
      GetTableIndexPath(GetBackupPath(resources.options().backup_dir, backup_number));
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(resources.env(), path));
  if (!exists) return std::nullopt;
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> lines,
                          ReadChecksummedLines(resources.env(), path));
  TableIndex index;
  for (const std::string& line : lines) {
    IndexedTable& table = index.emplace_back();
    if (!ParseIndexLine(line, table)) return MakeChecksumError(path);
    if (table.backup_number == kOwnBackupNumber) table.backup_number = backup_number;
  }
  return index;
}

absl::StatusOr<TableIndex> ReadLatestTableIndex(Resources& resources) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<uint64_t> backup_numbers,
                          ListBackups(resources.env(), resources.options().backup_dir));
  TableIndex index;
  for (const uint64_t number : std::views::reverse(backup_numbers)) {
    absl::StatusOr<std::optional<TableIndex>> file = ReadStoredTableIndex(resources, number);
    if (HasReason(file.status(), Reason::kDamaged)) file = std::nullopt;
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<TableIndex> stored_index, std::move(file));
    if (stored_index) {
      MergeTableIndex(*stored_index, index);
      break;
    }
    ZIPPER_ASSIGN_OR_RETURN(const TableIndex derived_index, DeriveIndex(resources, number));
    MergeTableIndex(derived_index, index);
  }
  std::erase_if(index, [&](const IndexedTable& table) {
    return !std::ranges::binary_search(backup_numbers, table.backup_number);
  });
  return index;
}

void MergeTableIndex(const TableIndex& older_index, TableIndex& index) {
  for (const IndexedTable& older_table : older_index) {
    // A newer copy that cannot be opened does not supersede an older one.
    const auto supersedes = [&](const IndexedTable& table) {
      return table.table_id != 0 &&
             (older_table.table_id == 0 ? table.name == older_table.name
                                        : table.table_id == older_table.table_id);
    };
    if (std::ranges::none_of(index, supersedes)) index.push_back(older_table);
  }
}

absl::StatusOr<std::shared_ptr<const TableSnapshot>> OpenTableCopy(Resources& resources,
                                                                   const std::string& directory) {
  ZIPPER_ASSIGN_OR_RETURN(std::shared_ptr<Database> database,
                          Database::Open(resources, directory, Database::Mode::kReadOnly));
  return TableSnapshot::Create("", std::move(database), std::make_shared<ReaderEpoch>(), nullptr);
}

}  // namespace zipper::storage
