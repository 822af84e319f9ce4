#include "client/sources/delete_detector.h"

#include <algorithm>
#include <utility>

#include "client/sources/source_query.h"
#include "model/error.h"
#include "model/limits.h"

#include <xxhash.h>

namespace zipper::sources {
namespace {

// The server applies the same minimum to a snapshot.
constexpr uint64_t kMinMassDeleteKeys = 10;
constexpr uint64_t kKeysPerKeepalive = 16'384;

}  // namespace

DeleteDetector::DeleteDetector(const SyncSpec& spec, const SyncPlan& plan, uint64_t seed)
    : spec_(spec),
      plan_(plan),
      seed_(seed),
      cell_parser_(plan.source_zone, plan.calendar.zone(), spec),
      source_keys_(spec.keys_per_pass) {
  for (size_t i = 0; i < plan.mappings.size(); ++i) {
    const size_t column = plan.mappings[i].column_index;
    if (!plan.schema.IsKey(column)) continue;
    key_mappings_.push_back(i);
    key_types_.push_back(plan.schema.columns[column].type);
  }
}

uint64_t DeleteDetector::HashKey(absl::FunctionRef<Value(size_t)> get_value) {
  uint64_t hash = seed_;
  for (size_t i = 0; i < key_types_.size(); ++i) {
    Value value = get_value(i);
    // CellParser leaves a decimal as the source prints it, with trailing zeros.
    if (key_types_[i] == Type::kDecimal && !value.null) {
      value =
          ParseValue(Type::kDecimal, value.text, plan_.calendar.zone(), scratch_).value_or(value);
    }
    if (value.null) return seed_;  // No table has such a key.
    hash = IsText(key_types_[i]) ? XXH3_64bits_withSeed(value.text.data(), value.text.size(), hash)
                                 : XXH3_64bits_withSeed(&value.number, sizeof value.number, hash);
  }
  return hash;
}

void DeleteDetector::ExemptKeys(const RowBlock& block) {
  for (size_t row = 0; row < block.rows; ++row) {
    exempt_keys_.Add(HashKey([&](size_t i) { return block.values[key_mappings_[i]][row]; }));
  }
}

absl::StatusOr<uint64_t> DeleteDetector::SendDeletes(Client& client, Database& database,
                                                     const SourceTable& source, Time time,
                                                     BlockCallback send_block) {
  // The table cannot gain a key of this source meanwhile: a run that commits first moves the
  // checkpoint, which rejects this load.
  do {
    ZIPPER_RETURN_IF_ERROR(ReadSourceKeys(database, source, send_block));
    ZIPPER_RETURN_IF_ERROR(client.Scan(spec_.table, MakeLiveKeyScan(), [&](VersionBlock& versions) {
      return CompareLiveKeys(versions, time, send_block);
    }));
  } while (source_keys_.StartNextRange());
  ZIPPER_RETURN_IF_ERROR(CheckMassDelete());
  return delete_count_;
}

absl::Status DeleteDetector::ReadSourceKeys(Database& database, const SourceTable& source,
                                            BlockCallback send_block) {
  SyncPlan key_plan;
  for (const size_t mapping : key_mappings_) {
    const size_t cell_index = plan_.mappings[mapping].cell_index;
    for (SyncPlan::ScopeFilter filter : plan_.scope_filters) {
      if (filter.cell_index != cell_index) continue;
      filter.cell_index = key_plan.selected_columns.size();
      key_plan.scope_filters.push_back(std::move(filter));
    }
    key_plan.selected_columns.push_back(plan_[cell_index]);
  }
  // A row that only the collation puts in the scope is harmless: its hash matches no key there.
  const SourceQuery query = MakeSourceQuery(database, source, key_plan, {}, absl::ZeroDuration());
  source_key_count_ = 0;
  ZIPPER_RETURN_IF_ERROR(database.RunQuery(query.sql, query.parameters, [&](SourceRow row) {
    absl::Status status;
    source_keys_.Add(HashKey([&](size_t i) {
      const absl::StatusOr<Value> value = cell_parser_.Parse(key_plan[i], row[i], key_types_[i]);
      if (!value.ok()) status = AddErrorContext("column " + key_plan[i].name, value.status());
      return value.value_or(Value::Null());
    }));
    if (status.ok() && ++source_key_count_ % kKeysPerKeepalive == 0) {
      return send_block(MakeEmptyBlock());
    }
    return status;
  }));
  source_keys_.Seal();
  return absl::OkStatus();
}

ScanSpec DeleteDetector::MakeLiveKeyScan() const {
  ScanSpec scan{.open_only = true};
  std::vector<std::string>& names = scan.projection.columns.emplace();
  for (const size_t mapping : key_mappings_) {
    names.push_back(plan_.schema.columns[plan_.mappings[mapping].column_index].name);
  }
  for (const std::string& name : plan_.schema.key) {
    const auto scope_value = std::ranges::find(plan_.scope, name, &NamedValue::column);
    if (scope_value == plan_.scope.end()) break;
    scan.selection.key_prefix.push_back(*scope_value->value);
  }
  return scan;
}

RowBlock DeleteDetector::MakeEmptyBlock() const {
  RowBlock block;
  for (const SyncPlan::ColumnMapping& mapping : plan_.mappings) {
    block.values.emplace_back(plan_.schema.columns[mapping.column_index].type);
  }
  return block;
}

absl::Status DeleteDetector::CompareLiveKeys(const VersionBlock& versions, Time time,
                                             BlockCallback send_block) {
  RowBlock block = MakeEmptyBlock();
  for (size_t row = 0; row < versions.size(); ++row) {
    const uint64_t hash = HashKey([&](size_t i) { return versions.values[i][row]; });
    if (!source_keys_.IsInRange(hash)) continue;
    ++live_key_count_;
    if (source_keys_.Contains(hash) || exempt_keys_.MayContain(hash)) continue;
    ++delete_count_;
    ++block.rows;
    for (size_t i = 0; i < key_mappings_.size(); ++i) {
      block.values[key_mappings_[i]].Append(versions.values[i][row]);
    }
    for (Column& column : block.values) {
      if (column.size() < block.rows) column.Append(Value::Null());
    }
    block.deletes.push_back(1);
    // An earlier delete would leave the open version in place.
    const Moment moment = plan_.calendar.ToMoment(std::max(time, versions.starts[row]));
    block.times.Append(Value::Text(FormatMoment(moment, absl::UTCTimeZone())));
    if (GetBlockBytes(block.values) + block.times.bytes() >= kBlockBytes) {
      ZIPPER_RETURN_IF_ERROR(send_block(std::exchange(block, MakeEmptyBlock())));
    }
  }
  return send_block(std::move(block));
}

absl::Status DeleteDetector::CheckMassDelete() const {
  const bool exceeds_share =
      delete_count_ >= kMinMassDeleteKeys &&
      static_cast<double>(delete_count_) >
          plan_.schema.mass_delete_share * static_cast<double>(live_key_count_);
  const bool is_emptied = source_key_count_ == 0 && delete_count_ > 0;
  if (spec_.allow_mass_delete || (!exceeds_share && !is_emptied)) return absl::OkStatus();
  return MakeError(Reason::kMassDelete, "--detect-deletes would close ", delete_count_, " of ",
                   live_key_count_, " live keys", is_emptied ? ", because the source is empty" : "",
                   "; if that is intended, pass --allow-mass-delete");
}

}  // namespace zipper::sources
