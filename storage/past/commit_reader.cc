#include "storage/past/commit_reader.h"

#include <algorithm>
#include <utility>

#include "storage/engine/erasure_markers.h"
#include "storage/engine/metadata.h"
#include "storage/format/record_conversion.h"

namespace zipper::storage {
namespace {

CommitRecord ToCommitRecord(const StoredLoad& load) {
  return {{.commit = load.commit(),
           .kind = CommitKind::kLoad,
           .author = load.author(),
           .at = absl::FromUnixMicros(load.at_micros()),
           .receipt = ToReceipt(load)},
          load.first_surrogate_key()};
}

CommitRecord ToCommitRecord(uint64_t commit_number, const StoredCommit& stored) {
  CommitEvent event{.commit = commit_number,
                    .kind = static_cast<CommitKind>(stored.kind()),
                    .author = stored.author(),
                    .at = absl::FromUnixMicros(stored.at_micros()),
                    .description = stored.description()};
  if (event.kind == CommitKind::kUndo || event.kind == CommitKind::kRedo) {
    Receipt& receipt = event.receipt.emplace(Receipt{.inserted = stored.inserted(),
                                                     .changed = stored.changed(),
                                                     .deleted = stored.deleted(),
                                                     .withdrawn = stored.withdrawn()});
    for (const uint64_t load : stored.loads()) {
      (event.kind == CommitKind::kUndo ? receipt.undone : receipt.redone)
          .emplace_back(LoadNumber{load});
    }
  }
  return {std::move(event), stored.first_surrogate_key()};
}

}  // namespace

absl::Status CommitReader::ForEach(uint64_t first_commit, uint64_t limit,
                                   absl::FunctionRef<void(CommitRecord&)> visit) {
  const TableState& state = snapshot_.state;
  uint64_t commit_number = std::max<uint64_t>(first_commit, 1);
  if (commit_number > state.commit()) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(uint64_t load_number, FindFirstLoad(commit_number));
  std::optional<StoredLoad> next_load;
  for (; commit_number <= state.commit() && limit > 0; ++commit_number, --limit) {
    ZIPPER_RETURN_IF_ERROR(snapshot_.CheckNotAborted());
    if (!next_load && load_number <= state.loads()) {
      ZIPPER_ASSIGN_OR_RETURN(next_load, ReadLoad(snapshot_, LoadNumber{load_number++}));
    }
    CommitRecord record;
    if (next_load && next_load->commit() == commit_number) {
      record = ToCommitRecord(*next_load);
      next_load.reset();
    } else {
      ZIPPER_ASSIGN_OR_RETURN(record, ReadRecord(commit_number));
    }
    visit(record);
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> CommitReader::FindFirstLoad(uint64_t commit_number) const {
  const TableState& state = snapshot_.state;
  // Each commit has at most one load, so a recent one is found in a few steps.
  uint64_t low = state.loads() + 1 - std::min(state.loads(), state.commit() + 1 - commit_number);
  for (uint64_t high = state.loads() + 1; low < high;) {
    const uint64_t middle = (low + high) / 2;
    ZIPPER_ASSIGN_OR_RETURN(const StoredLoad load, ReadLoad(snapshot_, LoadNumber{middle}));
    if (load.commit() < commit_number) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

absl::StatusOr<CommitRecord> CommitReader::ReadRecord(uint64_t commit_number) {
  ZIPPER_ASSIGN_OR_RETURN(
      const std::optional<std::string> value,
      GetMetadata(snapshot_, MakeMetadataKey(MetadataKind::kCommit, {commit_number})));
  if (value) {
    StoredCommit stored;
    ZIPPER_RETURN_IF_ERROR(ParseMetadata(*value, stored));
    return ToCommitRecord(commit_number, stored);
  }
  CommitRecord record;
  if (commit_number == 1) {
    record.event = {.kind = CommitKind::kCreate,
                    .at = absl::FromUnixMicros(snapshot_.state.created_micros())};
  } else {
    if (!derived_events_) {
      ZIPPER_ASSIGN_OR_RETURN(derived_events_, DeriveEvents());
    }
    const auto derived = derived_events_->find(commit_number);
    if (derived != derived_events_->end()) record.event = derived->second;
  }
  record.event.commit = commit_number;
  return record;
}

absl::StatusOr<std::map<uint64_t, CommitEvent>> CommitReader::DeriveEvents() const {
  std::map<uint64_t, CommitEvent> events;
  ZIPPER_RETURN_IF_ERROR(ForEachLoad(snapshot_, [&](const StoredLoad& load) {
    for (const StoredRepair& repair : load.repairs()) {
      CommitEvent& event = events[repair.commit()];
      event.kind = repair.undo() ? CommitKind::kUndo : CommitKind::kRedo;
      event.author = repair.author();
      event.at = absl::FromUnixMicros(repair.at_micros());
      event.description = "counts not recorded";
      Receipt& receipt = event.receipt ? *event.receipt : event.receipt.emplace();
      (repair.undo() ? receipt.undone : receipt.redone).emplace_back(LoadNumber{load.load()});
    }
  }));
  ZIPPER_ASSIGN_OR_RETURN(const ErasureMarkers markers, ErasureMarkers::Open(snapshot_, 0));
  ZIPPER_RETURN_IF_ERROR(markers.ForEach([&](std::string_view, const StoredErasureMarker& marker) {
    events[marker.commit()].kind = CommitKind::kErase;
  }));
  for (const auto* archives : {&snapshot_.state.archives(), &snapshot_.state.retired_archives()}) {
    for (const StoredArchive& archive : *archives) {
      events[archive.commit()].kind = CommitKind::kPrune;
    }
  }
  return events;
}

absl::StatusOr<absl::Time> CommitReader::ReadTime(uint64_t commit_number) {
  std::optional<absl::Time> time;
  for (; !time; --commit_number) {  // The first commit has a time.
    ZIPPER_RETURN_IF_ERROR(
        ForEach(commit_number, 1, [&](const CommitRecord& record) { time = record.event.at; }));
  }
  return *time;
}

absl::StatusOr<uint64_t> CommitReader::FindCommitKnownAt(const std::string& known_at) {
  const Calendar calendar(Grain::kTimestamp, snapshot_.layout->calendar.zone());
  const absl::StatusOr<Moment> moment = ParseMoment(known_at, calendar.zone());
  ZIPPER_RETURN_IF_ERROR(AddErrorContext("known_at", moment.status()));
  const Time time = moment->exact ? calendar.ToTime(*moment) : calendar.EndOfDay(moment->value);
  uint64_t low = 0;
  for (uint64_t high = snapshot_.state.commit(); low < high;) {
    const uint64_t middle = (low + high + 1) / 2;
    ZIPPER_ASSIGN_OR_RETURN(const absl::Time commit_time, ReadTime(middle));
    if (absl::ToUnixMicros(commit_time) <= time.ticks) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  if (low > 0) return low;
  ZIPPER_ASSIGN_OR_RETURN(const absl::Time creation_time, ReadTime(1));
  return MakeError(Reason::kUnknownCommit, "there is no commit at or before ", known_at,
                   "; the table was created at ",
                   calendar.Format({absl::ToUnixMicros(creation_time)}));
}

absl::StatusOr<uint64_t> CommitReader::Resolve(const SystemTime& system_time) {
  const bool has_load = system_time.load != LoadNumber{};
  const bool has_time = !system_time.known_at.empty();
  if ((has_load && has_time) || ((has_load || has_time) && system_time.commit != 0)) {
    return MakeError(Reason::kBadRequest,
                     "a system time has only one of a load, a commit and a wall-clock time");
  }
  if (has_time) return FindCommitKnownAt(system_time.known_at);
  if (has_load) {
    ZIPPER_ASSIGN_OR_RETURN(const StoredLoad load, ReadLoad(snapshot_, system_time.load));
    return load.commit();
  }
  if (system_time.commit <= snapshot_.state.commit()) return system_time.commit;
  return MakeError(Reason::kUnknownCommit, "there is no commit ", system_time.commit,
                   "; the table's latest commit is ", snapshot_.state.commit());
}

}  // namespace zipper::storage
