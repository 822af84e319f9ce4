#include "storage/load/row_stager.h"

#include <algorithm>
#include <utility>

#include "model/column_type.h"
#include "model/error.h"
#include "model/limits.h"
#include "model/snapshot_time.h"
#include "model/utf8.h"
#include "storage/format/key_codec.h"
#include "storage/load/imported_rows.h"

namespace zipper::storage {
namespace {

// Returns whether a single pass shows that all values of `column` are canonical values of `type`.
bool IsCanonicalColumn(const Column& column, Type type) {
  if (column.type != type) return false;
  if (type != Type::kString) return type == Type::kInt;
  const auto splits_character = [&](uint32_t end) {
    return end < column.text.size() && IsUtf8Continuation(column.text[end]);
  };
  return IsUtf8(column.text) && std::ranges::none_of(column.ends, splits_character);
}

bool HasValue(const Column& column, size_t row) { return !column.empty() && !column[row].null; }

}  // namespace

absl::Status RowStager::CheckBlockShape(const RowBlock& block) {
  if (block.values.size() != plan_.spec.columns.size()) {
    return MakeError(Reason::kBadRequest, "a block has ", block.values.size(),
                     " columns, but the load names ", plan_.spec.columns.size());
  }
  for (const Column& column : block.values) ZIPPER_RETURN_IF_ERROR(column.CheckShape(block.rows));
  for (const Column* column :
       {&block.times, &block.ends, &block.created, &block.updated, &block.orders, &block.logs}) {
    if (!column->empty()) ZIPPER_RETURN_IF_ERROR(column->CheckShape(block.rows));
  }
  for (const size_t size :
       {block.deletes.size(), block.surrogate_keys.size(), block.lines.size(),
        block.time_nanos.size(), block.snapshot_rows.size(), block.event_hashes.size()}) {
    if (size != 0 && size != block.rows) {
      return MakeError(
          Reason::kBadRequest,
          "deletes, surrogate_keys, lines, time_nanos, snapshot_rows or event_hashes has ", size,
          " values, but the block has ", block.rows, " rows");
    }
  }
  if (has_surrogate_keys_.value_or(!block.surrogate_keys.empty()) == block.surrogate_keys.empty()) {
    return MakeError(Reason::kBadRequest,
                     "either all rows of a load must have surrogate keys, or none");
  }
  has_surrogate_keys_ = !block.surrogate_keys.empty();
  ZIPPER_RETURN_IF_ERROR(sent_columns_.BeginBlock(block));
  ZIPPER_RETURN_IF_ERROR(ranks_.BeginBlock(block));

  const TableLayout& layout = *plan_.layout;
  for (size_t i = plan_.scope_parts.size(); i < layout.key_columns.size(); ++i) {
    if (plan_.key_input_indexes[i]) continue;
    return MakeError(Reason::kColumnMismatch, "key column ", layout.key_columns[i].name,
                     " is not sent");
  }
  is_canonical_.clear();
  for (size_t i = 0; i < block.values.size(); ++i) {
    ZIPPER_ASSIGN_OR_RETURN(const ColumnLocation location,
                            layout.FindColumn(plan_.spec.columns[i]));
    is_canonical_.push_back(IsCanonicalColumn(block.values[i], location.type));
  }
  return absl::OkStatus();
}

absl::Status RowStager::Add(const RowBlock& block) {
  if (!block.checkpoint.empty()) {
    if (!plan_.spec.checkpoint || block.checkpoint.size() > kMaxCheckpointBytes) {
      return MakeError(Reason::kBadRequest, "a block may set a checkpoint of at most ",
                       kMaxCheckpointBytes, " bytes, if the load names its source");
    }
    plan_.spec.checkpoint->value = block.checkpoint;
  }
  if (unterminated_location_.empty()) {
    const bool is_valid = block.unterminated.size() <= kMaxLabelBytes && IsUtf8(block.unterminated);
    unterminated_location_ = is_valid ? block.unterminated : ToPrintable(block.unterminated);
  }
  if (block.rows == 0) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(CheckBlockShape(block));
  const uint32_t origin_index = origins_.Add(block.origin);
  const bool is_import =
      (!block.ends.empty() && !plan_.spec.correct) || !block.surrogate_keys.empty();
  for (size_t row = 0; row < block.rows; ++row) {
    if (is_import && IsUnknownMember(plan_, block, row)) {
      ++unknown_member_count_;
      continue;
    }
    const RowLocation location{origin_index,
                               block.lines.empty() ? row_count_ + row + 1 : block.lines[row]};
    if (absl::Status key_status = EncodeKey(block, row); !key_status.ok()) {
      errors_.Add(location, std::move(key_status));
    } else if (const absl::Status value_status = EncodeValue(block, row, location);
               !value_status.ok()) {
      errors_.Add(location,
                  AddErrorContext("key " + plan_.layout->FormatKey(key_.view()), value_status));
    } else if (errors_.empty()) {
      ZIPPER_RETURN_IF_ERROR(filter_ != nullptr ? filter_->Add(key_.view(), value_.view())
                                                : sorter_.Add(key_.view(), value_.view()));
    }
  }
  row_count_ += block.rows;
  // Many loads may wait for their next block, so none keeps the buffer of a large row.
  const ByteWriter freed_buffer = std::exchange(value_, {});
  return absl::OkStatus();
}

absl::Status RowStager::EncodeKey(const RowBlock& block, size_t row) {
  const TableLayout& layout = *plan_.layout;
  key_.Clear();
  for (size_t i = 0; i < layout.key_columns.size(); ++i) {
    const std::optional<size_t> input_index = plan_.key_input_indexes[i];
    if (!input_index) {
      key_.WriteBytes(plan_.scope_parts[i]);
      continue;
    }
    const Column& column = block.values[*input_index];
    const size_t begin = key_.size();
    if (const Value value = column[row]; is_canonical_[*input_index] && !value.null) {
      AppendKeyValue(column.type, value, key_);
    } else {
      ZIPPER_RETURN_IF_ERROR(layout.AppendLoadedKeyColumn(i, value, column.type, key_, scratch_));
    }
    if (i < plan_.scope_parts.size() && key_.GetSuffix(begin) != plan_.scope_parts[i]) {
      return MakeError(Reason::kBadRow, "key column ", layout.key_columns[i].name,
                       " differs from the load's scope");
    }
  }
  if (key_.size() <= kMaxKeyBytes) return absl::OkStatus();
  return MakeError(Reason::kTooLarge, "the key is longer than ", kMaxKeyBytes, " bytes");
}

absl::Status RowStager::EncodeValue(const RowBlock& block, size_t row, RowLocation location) {
  StagedRow staged{.location = location,
                   .is_delete = !block.deletes.empty() && block.deletes[row] != 0};
  if (plan_.has_events || plan_.spec.file_order) staged.row_number = row_count_ + row + 1;
  ZIPPER_RETURN_IF_ERROR(sent_columns_.SelectRow(block, row, staged.is_delete));
  staged.annotation = sent_columns_.annotation();
  ZIPPER_RETURN_IF_ERROR(ParseStartTime(block, row, staged));
  if (!staged.is_delete && !block.ends.empty()) {
    ZIPPER_RETURN_IF_ERROR(StageRowEnd(plan_, block, row, staged));
    if (staged.end && staged.end != Time::Open()) max_time_ = std::max(max_time_, *staged.end);
  }
  if (plan_.spec.correct && staged.end.value_or(Time::Open()) == Time::Open()) {
    return WithDetail(
        MakeError(Reason::kBadRow,
                  "a correction needs a closed end; to change columns from a time on, "
                  "set `patch` instead"),
        kFieldDetail, "patch");
  }
  if (!staged.is_delete && HasValue(block.created, row)) {
    const absl::StatusOr<Moment> creation_time = plan_.layout->ReadMoment(block.created, row);
    ZIPPER_RETURN_IF_ERROR(AddErrorContext("creation time", creation_time.status()));
    staged.creation_time = plan_.layout->calendar.ToTime(*creation_time);
  }
  if (HasValue(block.updated, row)) {
    const absl::StatusOr<Moment> update_time = plan_.layout->ReadMoment(block.updated, row);
    ZIPPER_RETURN_IF_ERROR(AddErrorContext("update time", update_time.status()));
    staged.update_micros = plan_.layout->calendar.MicrosOf(*update_time);
  }
  if (!staged.is_delete && !block.surrogate_keys.empty()) {
    if (block.surrogate_keys[row] < 1) {
      return MakeError(Reason::kBadRow, "surrogate key ", block.surrogate_keys[row],
                       " is less than 1");
    }
    staged.surrogate_key = SurrogateKey{block.surrogate_keys[row]};
  }
  value_.Clear();
  const size_t content_offset = AppendStagedRowHeader(staged, value_);
  const size_t row_offset = value_.size();
  if (!staged.is_delete) ZIPPER_RETURN_IF_ERROR(EncodeCells(block, row));
  const auto add_to_digest = [&](LoadDigest& digest) {
    digest.AddRow(key_.view(), value_.GetSuffix(content_offset), value_.size() - row_offset,
                  plan_.spec.file_order ? staged.row_number : 0);
  };
  add_to_digest(digest_);
  for (auto& [load_number, digest] : earlier_digests_) add_to_digest(digest);
  return absl::OkStatus();
}

absl::Status RowStager::ParseStartTime(const RowBlock& block, size_t row, StagedRow& staged) {
  const Calendar& calendar = plan_.layout->calendar;
  std::optional<Moment> moment = plan_.moment;
  if (HasValue(block.times, row)) {
    ZIPPER_ASSIGN_OR_RETURN(moment, plan_.layout->ReadMoment(block.times, row));
    staged.has_own_time = plan_.spec.snapshot;
    if (plan_.spec.snapshot && !plan_.moment) {
      // The result must not depend on row order, so the snapshot's date takes no rank from this
      // row.
      ZIPPER_RETURN_IF_ERROR(plan_.SetDate(calendar.ToMoment(calendar.ToTime(*moment))));
    }
  } else if (plan_.spec.date.empty()) {
    return WithDetail(
        MakeError(Reason::kBadRow, "the row has no time; set `date` or `time_column`"),
        kFieldDetail, "date,time_column");
  }
  Time time = plan_.date;
  if (moment && moment != plan_.moment) {
    staged.time = time = calendar.ToTime(*moment);
    ZIPPER_RETURN_IF_ERROR(plan_.CheckNotFuture(time, "the time"));
    if (plan_.spec.snapshot) {
      ZIPPER_RETURN_IF_ERROR(StageRowTime(time));
      time = plan_.date;
    }
  }
  if (moment && (staged.time || !ranks_.has_only_times())) {
    ZIPPER_ASSIGN_OR_RETURN(staged.rank, ranks_.BuildRank(block, row, *moment));
    if (!staged.time && staged.rank == plan_.date_rank) staged.rank = {};
  }
  if (time < min_time_) {
    min_time_ = time;
    min_time_location_ = staged.location;
  }
  max_time_ = std::max(max_time_, time);
  return absl::OkStatus();
}

// Checks the `time` of a snapshot's row, and updates `LoadPlan::earliest_row_time`.
absl::Status RowStager::StageRowTime(Time time) {
  if (time == plan_.date) return absl::OkStatus();
  const Calendar& calendar = plan_.layout->calendar;
  if (plan_.spec.date.empty()) {
    const absl::Status error =
        CheckSnapshotRow(calendar, plan_.date, time, /*has_closed_end=*/false);
    return WithDetail(
        ReplaceErrorMessage(
            error, absl::StrCat(error.message(), "; to keep the rows' own times, also set `date`")),
        kFieldDetail, "date");
  }
  if (time > plan_.date) {
    return MakeError(Reason::kBadRow, "the row's time, ", calendar.Format(time),
                     ", is after that of its snapshot, ", calendar.Format(plan_.date));
  }
  plan_.earliest_row_time = std::min(time, plan_.earliest_row_time.value_or(time));
  return absl::OkStatus();
}

absl::Status RowStager::EncodeCells(const RowBlock& block, size_t row) {
  ZIPPER_RETURN_IF_ERROR(plan_.missing_column_error);
  const TableLayout& layout = *plan_.layout;
  const size_t begin = value_.size();
  RowEncoder writer(value_);
  const std::span<const std::optional<size_t>> input_indexes = sent_columns_.input_indexes();
  for (size_t slot = 0; slot < input_indexes.size(); ++slot) {
    const std::optional<size_t> input_index = input_indexes[slot];
    if (!input_index) {
      writer.Add(std::nullopt);
      continue;
    }
    const Column& column = block.values[*input_index];
    if (is_canonical_[*input_index]) {
      writer.Add(column.type, column[row]);
      continue;
    }
    const ColumnDef& target = layout.row_rules.slots()[slot];
    const absl::StatusOr<Value> value =
        ConvertValue(column[row], column.type, target.type, layout.calendar.zone(), scratch_);
    if (!value.ok()) return AddErrorContext("column " + target.name, value.status());
    if (target.precision > 0) {
      const absl::Status status = CheckPrecision(target, *value);
      if (!status.ok()) return AddErrorContext("column " + target.name, status);
    }
    writer.Add(target.type, *value);
  }
  if (value_.size() - begin <= kMaxRowBytes) return absl::OkStatus();
  return MakeError(Reason::kTooLarge, "the row is larger than ", kMaxRowBytes, " bytes");
}

void RowStager::PrepareComparison(const StoredLoad& load, const TableState& state) {
  if (!IsConvertedSince(load, state)) return;
  earlier_digests_.try_emplace(load.load(), state, load.commit(), plan_.layout->calendar.zone());
}

bool RowStager::HasDigestOf(const StoredLoad& load) const {
  const auto earlier = earlier_digests_.find(load.load());
  const LoadDigest& digest = earlier != earlier_digests_.end() ? earlier->second : digest_;
  return digest.Compute(plan_, row_count_) == load.digest();
}

}  // namespace zipper::storage
