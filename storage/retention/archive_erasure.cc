// Removes erased keys from a table's archives.
//
// Each affected archive is copied without the keys before the commit, so a crash leaves either the
// old archive with the old table or the new one with the new table. The commit refers to the copy,
// and ArchiveCollector deletes the original. A file without a set id is never deleted, so its copy
// is instead renamed to it after the commit; backups that refer to that name still find it.
#include "storage/archive/archive_file.h"
#include "storage/archive/table_archives.h"
#include "storage/format/key_aliases.h"
#include "storage/format/key_converter.h"
#include "storage/retention/retention.h"
#include "storage/util/file_util.h"

namespace zipper::storage {
namespace {

absl::StatusOr<bool> IsArchiveMissing(const Resources& resources, const StoredArchive& archive) {
  const absl::StatusOr<std::string> path = GetArchivePath(resources, archive.file());
  if (!path.ok()) return true;
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(resources.env(), *path));
  return !exists;
}

// `is_erased_key` takes keys of the table's current types.
absl::StatusOr<RetentionResult> EraseFromArchive(ArchiveKeyPredicate is_erased_key,
                                                 MissingArchivePolicy policy,
                                                 StoredArchive& archive, CommitBuilder& builder) {
  const Resources& resources = builder.base().resources();
  if (policy != MissingArchivePolicy::kReject) {
    ZIPPER_ASSIGN_OR_RETURN(const bool is_missing, IsArchiveMissing(resources, archive));
    if (is_missing) return RetentionResult{};
  }
  ZIPPER_ASSIGN_OR_RETURN(const std::string path, GetArchivePath(resources, archive.file()));
  ZIPPER_RETURN_IF_ERROR(InstallArchiveReplacement(resources, archive));
  const std::vector<KeyTypes> key_types = ListKeyTypes(builder.base().state, archive.commit());
  const absl::TimeZone zone = builder.base().layout->calendar.zone();
  KeyConverter converter(zone);
  const auto is_erased = [&](std::string_view archived_key) -> absl::StatusOr<bool> {
    const absl::StatusOr<std::string_view> key = converter.Convert(archived_key, key_types);
    if (key.ok()) return is_erased_key(*key);
    // A type change has dropped the key, but an erase may still name it, as "008" names the int 8.
    const std::optional<std::string> loaded_key =
        ReadKeyAsTypes(archived_key, key_types.front(), key_types.back(), zone);
    return loaded_key ? is_erased_key(*loaded_key) : false;
  };
  absl::StatusOr<RetentionResult> counts =
      CountArchivedHistory(resources.env(), path, archive.checksum(), is_erased);
  if (policy == MissingArchivePolicy::kSkipMissingOrCorrupt &&
      HasReason(counts.status(), Reason::kDamaged)) {
    return RetentionResult{};
  }
  if (!counts.ok() || counts->keys == 0 || builder.is_discarded()) return counts;

  ZIPPER_ASSIGN_OR_RETURN(const std::string copy,
                          AllocateArchiveFile(builder.base(), builder.state()));
  ZIPPER_ASSIGN_OR_RETURN(const std::string copy_path, GetArchivePath(resources, copy));
  ZIPPER_RETURN_IF_ERROR(
      CopyArchiveWithoutKeys(resources.env(), path, archive.checksum(), is_erased, copy_path));
  // The original is about to be deleted.
  ZIPPER_RETURN_IF_ERROR(VerifyArchive(resources.env(), copy_path, archive.checksum()));
  if (IsLegacyArchive(archive)) {
    archive.set_replacement(copy);
  } else {
    archive.set_file(copy);
    archive.clear_inherited();
  }
  return counts;
}

absl::Status AnnotateEraseError(const StoredArchive& archive, std::string_view remedy,
                                const absl::Status& status) {
  absl::Status annotated = AddErrorContext("archive " + archive.file(), status);
  if (!HasReason(status, Reason::kDamaged)) return annotated;
  return ReplaceErrorMessage(
      annotated, absl::StrCat(annotated.message(), "; nothing was erased. ", ToAbsl(remedy)));
}

}  // namespace

absl::StatusOr<RetentionResult> EraseFromArchives(
    absl::FunctionRef<bool(std::string_view key)> is_erased, MissingArchivePolicy policy,
    CommitBuilder& builder) {
  RetentionResult total;
  for (StoredArchive& archive : *builder.state().mutable_archives()) {
    const absl::StatusOr<RetentionResult> counts =
        EraseFromArchive(is_erased, policy, archive, builder);
    ZIPPER_RETURN_IF_ERROR(AnnotateEraseError(
        archive, "Copy the file from a backup, or discard the table's archives with a prune",
        counts.status()));
    total.keys = std::max(total.keys, counts->keys);
    total.versions += counts->versions;
    total.statements += counts->statements;
  }
  // These are no longer part of the table's history, and may have been deleted manually.
  for (StoredArchive& archive : *builder.state().mutable_retired_archives()) {
    ZIPPER_RETURN_IF_ERROR(AnnotateEraseError(
        archive, "The table no longer needs the file; delete it",
        EraseFromArchive(is_erased, MissingArchivePolicy::kSkipMissing, archive, builder)
            .status()));
  }
  return total;
}

}  // namespace zipper::storage
