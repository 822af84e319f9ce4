// The stored history of one key. Rows and ranks are views of bytes that the caller keeps alive.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/arena.h"
#include "model/schema.h"
#include "model/time.h"

namespace zipper {

// The sort key of a key's statements, including those of undone loads.
struct Position {
  Time time;
  LoadNumber load{};
  friend auto operator<=>(const Position&, const Position&) = default;
};

// A load has one statement for a key and a time. Its earlier statements of that time are stored
// under aliases of its number, if a patch applies on top of them or if they are change-feed events:
// another load can move the last event away. An alias never wins, and sorts after every load.
inline constexpr int kLoadAliasShift = 36;
inline constexpr uint64_t kMaxLoadAliasIndex = (uint64_t{1} << (62 - kLoadAliasShift)) - 1;

// Returns `load` itself if `index` is 0.
constexpr LoadNumber MakeLoadAlias(LoadNumber load, uint64_t index) {
  return LoadNumber{Number(load) | (index << kLoadAliasShift)};
}
constexpr LoadNumber ResolveLoadAlias(LoadNumber alias) {
  return LoadNumber{Number(alias) & ((uint64_t{1} << kLoadAliasShift) - 1)};
}

// An encoded row, or nullopt if the key is absent.
using Content = std::optional<std::string_view>;

// The first byte of `Statement::annotation`.
enum AnnotationKind : char {
  kPatchAnnotation = 1,  // The bitmap of the sent slots follows; see model/slot_set.h.
  // These are the two statements of a snapshot's row; see model/row_time.h.
  kAtRowTimeAnnotation = 2,
  kAtSnapshotTimeAnnotation = 3,
};

// What one load asserts about one key from `time` on.
struct Statement {
  enum class Kind : uint8_t {
    kRow,
    kAbsent,
    kEnd,  // Absent, but loses to any other statement for the same time.
  };

  Position position() const { return {time, load}; }
  bool has_load_alias() const { return load != ResolveLoadAlias(load); }
  Content content() const { return kind == Kind::kRow ? Content(row) : std::nullopt; }
  bool is_patch() const { return annotation.starts_with(kPatchAnnotation); }
  // REQUIRES: is_patch().
  std::string_view sent_slots() const { return annotation.substr(1); }
  bool has_row_time() const { return !annotation.empty() && !is_patch(); }
  bool is_at_row_time() const { return annotation.starts_with(kAtRowTimeAnnotation); }
  friend bool operator==(const Statement&, const Statement&) = default;

  Time time;
  LoadNumber load{};
  Kind kind = Kind::kRow;
  // Compared bytewise among statements of one time, unless it is a LogEvent. Empty if unranked.
  std::string_view rank;
  // Includes inherited cells. In a patch that wins its time, the fold also fills in the cells that
  // were not sent; in other active patches they are NULL.
  std::string_view row;
  std::string_view annotation;  // Empty for a plain statement. Holds no cell.
};

// Sets the cells of `row` in `sent_slots` over [start, end), after the statements are folded.
struct Correction {
  Position position() const { return {end, load}; }
  friend bool operator==(const Correction&, const Correction&) = default;

  Time start;
  Time end;
  LoadNumber load{};
  std::string_view sent_slots;  // A bitmap; see model/slot_set.h.
  std::string_view row;         // NULL in the other slots.
};

// A statement that is not yet in the key's stored history.
struct IncomingStatement {
  enum class Role : uint8_t {
    kExplicit,         // Materialized, and counted in the receipt.
    kSnapshotRow,      // A snapshot's row without its own rank: materialized only if necessary.
    kSnapshotAbsence,  // As kSnapshotRow, for a key that the snapshot omits.
    kSuperseded,       // Only counted: the next statement has the same time and a higher rank.
    kUncounted,        // Only materialized. The next statement counts as if the key were absent.
    kAtRowTime,        // Materialized. If it changes the row, it is counted instead of the next.
    kDerived,          // Only materialized: it follows from the stored statements.
  };

  Statement statement;
  Role role = Role::kExplicit;
  uint32_t tag = 0;  // Opaque to the fold; reported in FixedColumnConflict.
};

struct Version {
  static constexpr uint32_t kNoStatement = UINT32_MAX;

  bool is_open() const { return end == Time::Open(); }
  bool Covers(Time time) const { return start <= time && time < end; }

  Time start;
  Time end;  // Exclusive.
  SurrogateKey surrogate_key{};
  std::string_view row;
  // The index in `History::statements` of the statement that supplies `row`, and whose time the
  // version covers. kNoStatement if a prune or a correction has left no such statement.
  uint32_t statement_index = kNoStatement;
  // An active correction overlaps this version, or the uncorrected version of which it has a part.
  // It may stay set after a prune has removed that correction.
  bool is_corrected = false;
};

// A surrogate key that no version currently has. A later version with the same `start` and the
// tracked values of `row` reuses it.
struct WithdrawnSurrogateKey {
  Time start;
  SurrogateKey surrogate_key{};
  uint64_t commit_number = 0;
  std::string_view row;
};

// A key's complete history, or a suffix of it. A suffix starts at the last time that has an active
// statement, precedes the time being modified, and is in no corrected version.
struct History {
  void Clear() {
    statements.clear();
    versions.clear();
    withdrawn.clear();
    corrections.clear();
    omitted_before = {Time::Beginning()};
  }

  // Returns the version that covers `time`, or null.
  const Version* FindVersionAt(Time time) const {
    for (const Version& version : versions) {
      if (version.Covers(time)) return &version;
    }
    return nullptr;
  }

  // Call this for each row in a loop that reads them all. See Arena::RecordRead.
  void RecordRead(std::string_view row) const {
    if (arena != nullptr) arena->RecordRead(row);
  }

  std::vector<Statement> statements;             // Materialized only; sorted by position.
  std::vector<Version> versions;                 // Sorted by start.
  std::vector<WithdrawnSurrogateKey> withdrawn;  // Sorted by start, then surrogate key.
  std::vector<Correction> corrections;           // Sorted by position. Includes undone ones.
  // Statements before this position may be omitted, if they lost to a later one of their time.
  Position omitted_before{Time::Beginning()};
  Arena* arena = nullptr;  // Set if the rows may be in a mapped file.
};

}  // namespace zipper
