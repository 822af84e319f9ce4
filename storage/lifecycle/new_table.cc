#include "storage/lifecycle/new_table.h"

#include <openssl/rand.h>

#include <map>
#include <ranges>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "model/commit_event.h"
#include "storage/archive/archive_set.h"
#include "storage/archive/table_archives.h"
#include "storage/catalog/former_names.h"
#include "storage/catalog/pending_rename.h"
#include "storage/engine/database.h"
#include "storage/engine/table_image.h"
#include "storage/format/metadata_keys.h"
#include "storage/format/record_conversion.h"
#include "storage/util/file_util.h"
#include "storage/util/random_id.h"

namespace zipper::storage {
namespace {

constexpr size_t kSaltBytes = 32;

// What distinguishes a new table from its source, or all of an empty table.
struct TableIdentity {
  // Makes `state.commit()` a commit of `kind`.
  void RecordCommit(CommitKind kind, const std::string& author, const std::string& description) {
    StoredCommit record;
    record.set_kind(std::to_underlying(kind));
    record.set_author(author);
    record.set_at_micros(absl::ToUnixMicros(absl::Now()));
    record.set_description(description);
    record.set_first_surrogate_key(state.next_surrogate_key());
    commit_record = record.SerializeAsString();
  }

  CommitHeader MakeHeader() const {
    return {CommitHeader::Kind::kImage, name, state.table_id(), state.commit()};
  }

  std::map<std::string, std::string> MakeMetadata() const {
    std::map<std::string, std::string> metadata = {
        {MakeMetadataKey(MetadataKind::kTableState), state.SerializeAsString()}};
    if (!commit_record.empty()) {
      metadata[MakeMetadataKey(MetadataKind::kCommit, {state.commit()})] = commit_record;
    }
    return metadata;
  }

  ArchiveSetMarker MakeMarker(ArchiveSetMarker::Kind kind) const {
    return {kind, state.archive_set_id(), /*table_id=*/0, state.commit(), name};
  }

  std::string name;
  TableState state;
  std::string commit_record;  // Empty if the table shares its last commit with its source.
};

absl::StatusOr<std::unique_ptr<StagedCommit>> StageIdentity(Resources& resources,
                                                            const TableIdentity& identity) {
  auto commit = std::make_unique<StagedCommit>(resources, identity.MakeHeader());
  for (const auto& [key, value] : identity.MakeMetadata()) {
    ZIPPER_RETURN_IF_ERROR(commit->Add({ColumnFamily::kMeta, key, value}));
  }
  return commit;
}

absl::StatusOr<TableIdentity> MakeEmptyTable(const Resources& resources, const std::string& name,
                                             const Schema& schema, const std::string& author) {
  std::string salt(kSaltBytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(salt.data()), kSaltBytes) != 1) {
    return MakeError(Reason::kInternal, "RAND_bytes failed to generate the table's salt");
  }
  TableIdentity identity{name};
  TableState& state = identity.state;
  *state.mutable_schema() = ToStoredSchema(schema);
  state.set_table_id(GenerateNonzeroId());
  state.set_salt(salt);
  state.set_commit(1);
  ZIPPER_ASSIGN_OR_RETURN(const uint64_t reused_commit, ReadReusedCommit(resources, name));
  state.set_reused_commit(reused_commit);
  state.set_next_surrogate_key(1);
  state.set_created_micros(absl::ToUnixMicros(absl::Now()));
  identity.RecordCommit(CommitKind::kCreate, author, "");
  return identity;
}

absl::Status LinkArchivesOfCopy(const TableSnapshot& source, TableIdentity& copy) {
  const Resources& resources = source.resources();
  if (copy.state.archives().empty()) return absl::OkStatus();
  for (const StoredArchive& archive : source.state.archives()) {
    ZIPPER_RETURN_IF_ERROR(InstallArchiveReplacement(resources, archive));
  }
  ZIPPER_RETURN_IF_ERROR(copy.MakeMarker(ArchiveSetMarker::Kind::kCreate).Write(resources));
  LinkArchives(resources, copy.name, copy.state);
  for (const auto& [original, link] :
       std::views::zip(source.state.archives(), copy.state.archives())) {
    if (!link.inherited() || original.inherited()) continue;
    return MakeError(Reason::kStorageFailure, "archive ", original.file(),
                     " could be neither linked nor copied in ", resources.options().archive_dir);
  }
  return absl::OkStatus();
}

// Lets ArchiveCollector delete the links of `copy`, which will not be committed.
void AbandonArchives(const Resources& resources, const TableIdentity& copy) {
  if (copy.state.archives().empty()) return;
  if (!copy.MakeMarker(ArchiveSetMarker::Kind::kDrop).Write(resources).ok()) return;
  copy.MakeMarker(ArchiveSetMarker::Kind::kCreate).Delete(resources).IgnoreError();
}

absl::Status InitializeCopy(const TableSnapshot& source, CopyKind kind, const NewNameSpec& spec,
                            TableIdentity& copy) {
  copy = {spec.new_name, source.state};
  AssignNewArchiveSet(copy.state);
  if (kind == CopyKind::kClone) {
    ZIPPER_RETURN_IF_ERROR(CheckNoPendingRename(source));
    ZIPPER_ASSIGN_OR_RETURN(const uint64_t reused_commit,
                            ReadReusedCommit(source.resources(), spec.new_name));
    copy.state.set_reused_commit(reused_commit);
    copy.state.clear_restore_id();
    // Like a renamed table, a clone may have taken the name of a related one; see BackupTracker.
    copy.state.mutable_rename()->clear_old_name();
    copy.state.mutable_rename()->set_new_name(spec.new_name);
    copy.state.set_table_id(GenerateNonzeroId());
    copy.state.set_commit(source.state.commit() + 1);
    copy.RecordCommit(CommitKind::kClone, spec.author, "cloned from " + source.table_name);
  }
  ZIPPER_RETURN_IF_ERROR(LinkArchivesOfCopy(source, copy));
  if (kind == CopyKind::kRename) {
    // The drop of `source` leaves its files without a set id, which later erases must rewrite.
    *copy.state.mutable_retired_archives() = source.state.retired_archives();
    for (const StoredArchive& archive : source.state.archives()) {
      if (IsLegacyArchive(archive)) *copy.state.add_retired_archives() = archive;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<StagedCommit>> StageEmptyTable(Resources& resources,
                                                              const std::string& name,
                                                              const Schema& schema,
                                                              const std::string& author) {
  if (schema.LiveColumns().size() != schema.columns.size()) {
    return MakeError(Reason::kBadSchema, "the schema of a new table must not have dropped columns");
  }
  ZIPPER_ASSIGN_OR_RETURN(const TableIdentity identity,
                          MakeEmptyTable(resources, name, schema, author));
  return StageIdentity(resources, identity);
}

absl::StatusOr<std::unique_ptr<StagedCommit>> StageRenamePlaceholder(Resources& resources,
                                                                     const PendingRename& rename) {
  Schema schema;
  schema.columns = {{.name = "id"}};
  schema.key = {"id"};
  ZIPPER_ASSIGN_OR_RETURN(TableIdentity identity,
                          MakeEmptyTable(resources, rename.new_name, schema, ""));
  identity.state.mutable_rename()->set_old_name(rename.table);
  return StageIdentity(resources, identity);
}

absl::Status CheckArchivesExist(const TableSnapshot& source) {
  const Resources& resources = source.resources();
  for (const StoredArchive& archive : source.state.archives()) {
    if (archive.inherited()) continue;
    ZIPPER_ASSIGN_OR_RETURN(const std::string path, GetArchivePath(resources, archive.file()));
    ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(resources.env(), path));
    if (exists) continue;
    return MakeError(Reason::kDamaged, "archive ", archive.file(),
                     " is missing; copy the file from a backup, or discard the table's archives "
                     "with a prune");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<StagedCommit>> StageTableCopy(const TableSnapshot& source,
                                                             CopyKind kind,
                                                             const NewNameSpec& spec) {
  TableIdentity copy;
  absl::Cleanup abandon_archives = [&] { AbandonArchives(source.resources(), copy); };
  ZIPPER_RETURN_IF_ERROR(InitializeCopy(source, kind, spec, copy));
  auto image =
      std::make_unique<StagedCommit>(source.resources(), copy.MakeHeader(), /*builds_pages=*/true);
  // Merges these into the source's records. The last is the table state, which the source has too.
  const std::map<std::string, std::string> metadata = copy.MakeMetadata();
  auto next = metadata.begin();
  ZIPPER_RETURN_IF_ERROR(ForEachImageRecord(source, [&](const Mutation& record) {
    bool is_replaced = false;
    for (; next != metadata.end() && next->first <= record.key; ++next) {
      is_replaced = next->first == record.key;
      ZIPPER_RETURN_IF_ERROR(image->Add({ColumnFamily::kMeta, next->first, next->second}));
    }
    return is_replaced ? absl::OkStatus() : image->Add(record);
  }));
  ZIPPER_RETURN_IF_ERROR(image->Seal());
  std::move(abandon_archives).Cancel();
  return image;
}

absl::Status CreateLinkedClone(Resources& resources, Table& source, const NewNameSpec& spec,
                               const std::string& directory) {
  TableIdentity clone;
  absl::Cleanup abandon_archives = [&] { AbandonArchives(resources, clone); };
  ZIPPER_RETURN_IF_ERROR(source.CreateCheckpoint(directory, [&](const TableSnapshot& snapshot) {
    return InitializeCopy(snapshot, CopyKind::kClone, spec, clone);
  }));
  ZIPPER_ASSIGN_OR_RETURN(const auto commit, StageIdentity(resources, clone));
  ZIPPER_RETURN_IF_ERROR(Table::CreateFiles(resources, directory, *commit));
  std::move(abandon_archives).Cancel();
  return absl::OkStatus();
}

}  // namespace zipper::storage
