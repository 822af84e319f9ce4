// Every write is one Commit, and every Commit passes through the CommitLog.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace zipper::storage {

enum class ColumnFamily : uint8_t { kMeta, kVersions, kJournal };
inline constexpr size_t kColumnFamilyCount = 3;

struct CommitHeader {
  enum class Kind : uint8_t {
    kChange,  // Follows commit `commit_number` - 1 of the same table.
    kImage,   // The entire table; replaces any table of that name. Also creates a table.
    kDrop,
  };

  Kind kind = Kind::kChange;
  std::string table;
  // Random; distinguishes a table from a dropped one of the same name. 0 in the drop of a
  // quarantined table whose id is unreadable.
  uint64_t table_id = 0;
  uint64_t commit_number = 0;
  // Whether the deleted records must also be removed from disk (erase, prune).
  bool purge = false;
};

// A put, or a delete if `value` is unset.
struct Mutation {
  ColumnFamily family = ColumnFamily::kMeta;
  std::string_view key;
  std::optional<std::string_view> value;
};

using MutationVisitor = absl::FunctionRef<absl::Status(const Mutation&)>;

// Mutations that take effect atomically. Memory use is bounded: a large commit is stored in the
// staging directory until it is applied or destroyed. Not thread-safe.
class Commit {
 public:
  virtual ~Commit() = default;

  virtual const CommitHeader& header() const = 0;
  // REQUIRES: within each column family, keys are added in ascending order.
  virtual absl::Status Add(const Mutation& mutation) = 0;
  // Visits the mutations in an order that Add accepts. Add must not be called afterwards.
  virtual absl::Status ForEach(MutationVisitor visit) = 0;
};

// Determines the order of commits. Thread-safe; appends for one table never overlap.
class CommitLog {
 public:
  virtual ~CommitLog() = default;

  // Makes `commit` durable in the log, then calls `apply`, which makes it durable and visible in
  // this store. If the log rejects `commit`, `apply` is not called.
  virtual absl::Status Append(Commit& commit, absl::FunctionRef<absl::Status()> apply) = 0;
  // Waits until this store has applied the log's commits of `table`, or of all tables if it is
  // empty. For a write that reads another table, which another node may lead.
  virtual absl::Status CatchUp(std::string_view /*table*/) { return absl::OkStatus(); }
};

}  // namespace zipper::storage
