// Reads a whole table, and checks its chains against the fold of their statements, and its indexes
// and counters against the data.
#include <xxhash.h>

#include <algorithm>

#include "storage/archive/table_archives.h"
#include "storage/engine/database.h"
#include "storage/engine/history_reader.h"
#include "storage/engine/metadata.h"
#include "storage/engine/sst_verifier.h"
#include "storage/format/key_list.h"
#include "storage/sort/external_sorter.h"
#include "storage/table_view.h"

namespace zipper::storage {
namespace {

constexpr size_t kMaxReportedFaults = 100;

// An order-independent checksum of keys, in which consecutive equal keys count once.
class KeySetChecksum {
 public:
  void Add(std::string_view key) {
    const uint64_t hash = XXH3_64bits(key.data(), key.size());
    if (std::exchange(last_hash_, hash) != hash) sum_ += hash;
  }
  uint64_t sum() const { return sum_; }

 private:
  uint64_t sum_ = 0;
  uint64_t last_hash_ = 0;
};

class Verifier {
 public:
  explicit Verifier(const TableSnapshot& snapshot)
      : snapshot_(snapshot),
        layout_(*snapshot.layout),
        surrogate_keys_(snapshot.resources().MakeSorter()) {}

  absl::StatusOr<VerifyReport> Run() {
    // This reads the files themselves, whereas the scan below may be served from the block cache.
    absl::Status status = VerifySstChecksums(*snapshot_.database);
    if (status.ok()) {
      status =
          ForEachHistory(snapshot_, [&](std::string_view key, StoredHistory& stored, Arena& arena) {
            return CheckKey(key, stored, arena);
          });
    }
    if (status.ok()) status = CheckSurrogateKeyIndex();
    if (status.ok()) status = CheckLedger();
    if (status.ok()) {
      CheckCounter("versions", snapshot_.state.versions(), report_.versions);
      CheckCounter("live keys", snapshot_.state.live_keys(), live_key_count_);
    } else if (HasReason(status, Reason::kDamaged)) {
      ReportFault("CHECKSUM", status.message());
    } else {
      return status;
    }
    ZIPPER_ASSIGN_OR_RETURN(const auto archive_faults, VerifyArchives(snapshot_));
    for (const std::string& fault : archive_faults) ReportFault("ARCHIVE", fault);
    return report_;
  }

 private:
  template <typename... Parts>
  void ReportFault(const char* kind, const Parts&... parts) {
    if (++report_.fault_count <= kMaxReportedFaults) {
      report_.faults.push_back({kind, absl::StrCat(parts...)});
    }
  }

  std::string DescribeVersion(std::string_view key, Time start) const {
    return absl::StrCat("key ", layout_.FormatKey(key), ", version from ",
                        layout_.calendar.Format(start));
  }

  void CheckCounter(const char* counter_name, uint64_t stored_count, uint64_t actual_count) {
    if (stored_count != actual_count) {
      ReportFault("COUNTER", "the stored count of ", counter_name, " is ", stored_count,
                  ", but the table has ", actual_count);
    }
  }

  bool IsWellFormedRow(std::string_view row) const {
    RowDecoder reader(row);
    for (size_t slot = 0; slot < layout_.row_rules.slots().size(); ++slot) reader.Next();
    return reader.finished();
  }

  absl::Status CheckKey(std::string_view key, const StoredHistory& stored, Arena& arena) {
    const History& history = stored.history;
    const uint64_t initial_fault_count = report_.fault_count;
    const Version* previous = nullptr;
    for (const Version& version : history.versions) {
      history.RecordRead(version.row);
      if (version.end <= version.start) {
        ReportFault("OVERLAP", DescribeVersion(key, version.start), " ends before it starts");
      } else if (previous != nullptr && previous->end > version.start) {
        ReportFault("OVERLAP", DescribeVersion(key, version.start),
                    " overlaps the previous version");
      } else if (previous != nullptr && previous->end == version.start &&
                 layout_.row_rules.HaveSameTrackedValues(previous->row, version.row)) {
        ReportFault("UNMERGED", DescribeVersion(key, version.start),
                    " has the same tracked values as the previous version");
      }
      if (!IsWellFormedRow(version.row)) {
        ReportFault("CHAIN", DescribeVersion(key, version.start), " has a malformed row");
      }
      previous = &version;
      ZIPPER_RETURN_IF_ERROR(RecordSurrogateKey(key, version.surrogate_key));
    }
    for (const WithdrawnSurrogateKey& withdrawn : history.withdrawn) {
      ZIPPER_RETURN_IF_ERROR(RecordSurrogateKey(key, withdrawn.surrogate_key));
    }
    for (const Statement& statement : history.statements) {
      if (statement.time < snapshot_.pruned_before()) continue;
      RecordStatement(key, ResolveLoadAlias(statement.load));
    }
    for (const Correction& correction : history.corrections) RecordStatement(key, correction.load);
    report_.keys += static_cast<int>(previous != nullptr);
    report_.versions += history.versions.size();
    live_key_count_ += static_cast<int>(previous != nullptr && previous->is_open());
    if (report_.fault_count == initial_fault_count) CheckFold(key, stored, arena);
    return absl::OkStatus();
  }

  void CheckFold(std::string_view key, const StoredHistory& stored, Arena& arena) {
    ChangeCounts unused_counts;
    FoldHistory(snapshot_.MakeFoldRules(snapshot_.active_loads), key, stored.history, {},
                snapshot_.pruned_before(), arena, folded_, unused_counts);
    const auto versions_equal = [&](const Version& a, const Version& b) {
      arena.RecordRead(a.row);
      return a.start == b.start && a.end == b.end && a.row == b.row &&
             a.statement_index == b.statement_index && (!a.is_corrected || b.is_corrected);
    };
    const auto statements_equal = [&](const Statement& a, const Statement& b) {
      arena.RecordRead(a.row);
      return a == b;
    };
    if (folded_.conflict || folded_.moves_event_across_cutoff ||
        !std::ranges::equal(folded_.history.statements, stored.history.statements,
                            statements_equal) ||
        !std::ranges::equal(folded_.history.versions, stored.history.versions, versions_equal)) {
      ReportFault("CHAIN", "key ", layout_.FormatKey(key),
                  " has a chain that differs from the fold of its statements");
    }
  }

  absl::Status RecordSurrogateKey(std::string_view key, SurrogateKey surrogate_key) {
    scratch_.Clear();
    scratch_.WriteBigEndian(Number(surrogate_key));
    return surrogate_keys_.Add(scratch_.view(), key);
  }

  void RecordStatement(std::string_view key, LoadNumber load) {
    if (load == LoadNumber{} || load > snapshot_.active_loads.last_load) {
      ReportFault("CHAIN", "key ", layout_.FormatKey(key), " has a statement of unknown load ",
                  Number(load));
      return;
    }
    if (checksums_by_load_.size() <= Number(load)) checksums_by_load_.resize(Number(load) + 1);
    checksums_by_load_[Number(load)].stated_keys.Add(key);
  }

  // Merge-joins the index with the surrogate keys in use. The index may also hold pruned ones.
  absl::Status CheckSurrogateKeyIndex() {
    RawCursor list_cursor(snapshot_, ColumnFamily::kMeta,
                          KeyRange::WithPrefix(MakeMetadataKey(MetadataKind::kSurrogateKeyIndex)));
    std::string current_list;
    KeyListReader entry("");
    const auto advance_entry = [&] {
      while (!entry.Next()) {
        if (!list_cursor->Valid() || !snapshot_.CheckNotAborted().ok()) return false;
        current_list = ToStringView(list_cursor->value());
        entry = KeyListReader(current_list);
        list_cursor->Next();
      }
      return true;
    };
    bool has_entry = advance_entry();
    const auto skip_unused_entries = [&](uint64_t limit) {
      for (; has_entry && entry.surrogate_key() < limit; has_entry = advance_entry()) {
        if (entry.key().empty() || snapshot_.state.has_pruned()) continue;
        ReportFault("INDEX", "surrogate key ", entry.surrogate_key(),
                    " is indexed, but was never assigned to a version");
      }
    };
    ZIPPER_RETURN_IF_ERROR(surrogate_keys_.Drain([&](const ExternalSorter::Record& record) {
      const uint64_t surrogate_key = ByteReader(record.key).ReadBigEndian();
      skip_unused_entries(surrogate_key);
      if (surrogate_key >= snapshot_.state.next_surrogate_key()) {
        ReportFault("COUNTER", "surrogate key ", surrogate_key,
                    " is in use, but the next one to assign is ",
                    snapshot_.state.next_surrogate_key());
      }
      if (has_entry && entry.surrogate_key() == surrogate_key && entry.key() == record.value) {
        has_entry = advance_entry();
      } else {
        ReportFault("INDEX", "surrogate key ", surrogate_key, " of key ",
                    layout_.FormatKey(record.value),
                    " is not indexed under that key, or is used twice");
      }
      return snapshot_.CheckNotAborted();
    }));
    skip_unused_entries(UINT64_MAX);
    ZIPPER_RETURN_IF_ERROR(snapshot_.CheckNotAborted());
    return FromRocksDbStatus(list_cursor->status());
  }

  absl::Status CheckLedger() {
    uint64_t load_count = 0;
    std::vector<LoadNumber> undone_loads;
    std::vector<bool> is_pruned(snapshot_.state.loads() + 1);
    std::vector<bool> has_row_times(is_pruned.size());
    ZIPPER_RETURN_IF_ERROR(ForEachLoad(snapshot_, [&](const StoredLoad& load) {
      ++load_count;
      if (!load.repairs().empty() && load.repairs().rbegin()->undo()) {
        undone_loads.push_back(LoadNumber{load.load()});
      }
      if (load.load() < is_pruned.size()) {
        has_row_times[load.load()] = load.has_earliest_row_time();
        const int64_t first_ticks = load.has_earliest_row_time()
                                        ? std::min(load.earliest_row_time(), load.span().first())
                                        : load.span().first();
        is_pruned[load.load()] = Time{first_ticks} < snapshot_.pruned_before();
      }
    }));
    CheckCounter("loads", snapshot_.state.loads(), load_count);
    if (undone_loads != snapshot_.active_loads.undone) {
      ReportFault("INDEX", "the list of undone loads differs from the ledger");
    }
    checksums_by_load_.resize(is_pruned.size());
    ZIPPER_RETURN_IF_ERROR(AddTouchedKeysToChecksums(has_row_times));
    for (size_t load_number = 1; load_number < checksums_by_load_.size(); ++load_number) {
      const LoadChecksums& checksums = checksums_by_load_[load_number];
      if (is_pruned[load_number] || checksums.stated_keys.sum() == checksums.touched_keys.sum())
        continue;
      ReportFault("INDEX", "the touched keys of load ", load_number,
                  " differ from the keys for which it has statements");
    }
    return absl::OkStatus();
  }

  // `has_row_times` has an element for each load. Such a load can list a key in two commits, one
  // for each statement of its row, so its keys are sorted first.
  absl::Status AddTouchedKeysToChecksums(const std::vector<bool>& has_row_times) {
    ExternalSorter sorter = snapshot_.resources().MakeSorter();
    ZIPPER_RETURN_IF_ERROR(ForEachMetadataRecord(
        snapshot_, MakeMetadataKey(MetadataKind::kTouchedKeys),
        [&](std::string_view key, std::string_view value) {
          const uint64_t load_number = DecodeTouchedKeysLoadNumber(key);
          for (KeyListReader list(value); load_number < has_row_times.size() && list.Next();) {
            if (has_row_times[load_number]) {
              scratch_.Clear();
              scratch_.WriteVarint(load_number);
              ZIPPER_RETURN_IF_ERROR(sorter.Add(list.key(), scratch_.view()));
            } else {
              checksums_by_load_[load_number].touched_keys.Add(list.key());
            }
          }
          return snapshot_.CheckNotAborted();
        }));
    return sorter.Drain([&](const ExternalSorter::Record& record) {
      checksums_by_load_[ByteReader(record.value).ReadVarint()].touched_keys.Add(record.key);
      return snapshot_.CheckNotAborted();
    });
  }

  struct LoadChecksums {
    KeySetChecksum stated_keys;  // The keys for which the load has a statement.
    // In stored tables, the last key of one list may be repeated at the start of the next.
    KeySetChecksum touched_keys;
  };

  const TableSnapshot& snapshot_;
  const TableLayout& layout_;
  VerifyReport report_;
  uint64_t live_key_count_ = 0;
  ExternalSorter surrogate_keys_;
  std::vector<LoadChecksums> checksums_by_load_;
  FoldResult folded_;
  ByteWriter scratch_;
};

}  // namespace

absl::StatusOr<VerifyReport> TableView::Verify() const {
  absl::StatusOr<VerifyReport> report = Verifier(*snapshot_).Run();
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(snapshot_->table_name, report.status()));
  return report;
}

}  // namespace zipper::storage
