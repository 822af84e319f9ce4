// The implementation of Store::CreateBackup, Store::RestoreBackup and Store::RestoreTable.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "model/load.h"

namespace zipper::storage {

class Catalog;
class Resources;

absl::StatusOr<BackupResult> BackUpTables(Resources& resources, const Catalog& catalog);
absl::StatusOr<BackupResult> RestoreFromBackup(Resources& resources, uint64_t backup_number);
absl::StatusOr<BackupResult> RestoreTableFromBackup(Resources& resources, std::string_view table,
                                                    uint64_t backup_number);

}  // namespace zipper::storage
