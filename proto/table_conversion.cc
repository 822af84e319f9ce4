// The conversions of message_conversion.h for table.proto.
#include <algorithm>
#include <utility>

#include "proto/block_conversion.h"
#include "proto/field_conversion.h"
#include "proto/message_conversion.h"
#include "proto/repeated_fields.h"

namespace zipper::proto {
namespace {

using google::protobuf::RepeatedPtrField;

v1::Policy EncodePolicy(Policy policy) {
  static_assert(std::to_underlying(Policy::kFixed) + 1 == v1::Policy_MAX);
  return static_cast<v1::Policy>(std::to_underlying(policy) + 1);
}

absl::StatusOr<Policy> DecodePolicy(v1::Policy policy) {
  if (!v1::Policy_IsValid(policy)) {
    return MakeError(Reason::kBadSchema, "unknown Policy value ", policy);
  }
  return static_cast<Policy>(std::max(policy - 1, 0));
}

absl::StatusOr<std::vector<ColumnDef>> DecodeColumnDefs(
    const RepeatedPtrField<v1::ColumnDef>& messages) {
  std::vector<ColumnDef> columns;
  for (const v1::ColumnDef& message : messages) {
    ZIPPER_ASSIGN_OR_RETURN(const Type type, FromProto(message.type()));
    ZIPPER_ASSIGN_OR_RETURN(const Policy policy, DecodePolicy(message.policy()));
    columns.push_back({.name = message.name(),
                       .type = type,
                       .policy = policy,
                       .dropped_from = LoadNumber{message.dropped_from()},
                       .precision = message.precision(),
                       .scale = message.scale()});
  }
  return columns;
}

}  // namespace

void ToProto(const std::vector<ColumnDef>& columns, RepeatedPtrField<v1::ColumnDef>& out) {
  for (const ColumnDef& column : columns) {
    v1::ColumnDef& added = *out.Add();
    added.set_name(column.name);
    added.set_type(ToProto(column.type));
    added.set_policy(EncodePolicy(column.policy));
    added.set_dropped_from(Number(column.dropped_from));
    added.set_precision(column.precision);
    added.set_scale(column.scale);
  }
}

void ToProto(const Schema& schema, v1::Schema& out) {
  ToProto(schema.columns, *out.mutable_columns());
  AppendToField(schema.key, out.mutable_key());
  out.set_grain(schema.grain == Grain::kDay ? v1::GRAIN_DAY : v1::GRAIN_TIMESTAMP);
  out.set_time_zone(schema.time_zone);
  out.set_start_column(schema.start_column);
  out.set_end_column(schema.end_column);
  out.set_mass_delete_share(schema.mass_delete_share);
}

absl::StatusOr<Schema> FromProto(const v1::Schema& message) {
  if (!v1::Grain_IsValid(message.grain())) {
    return MakeError(Reason::kBadSchema, "unknown Grain value ", message.grain());
  }
  Schema schema;
  ZIPPER_ASSIGN_OR_RETURN(schema.columns, DecodeColumnDefs(message.columns()));
  schema.key = ToVector(message.key());
  schema.grain = message.grain() == v1::GRAIN_TIMESTAMP ? Grain::kTimestamp : Grain::kDay;
  if (message.has_time_zone()) schema.time_zone = message.time_zone();
  if (message.has_start_column()) schema.start_column = message.start_column();
  if (message.has_end_column()) schema.end_column = message.end_column();
  if (message.has_mass_delete_share()) schema.mass_delete_share = message.mass_delete_share();
  return schema;
}

void ToProto(const Alteration& alteration, v1::AlterTableRequest& out) {
  AppendToField(alteration.drop, out.mutable_drop());
  for (const auto& [from, to] : alteration.rename) {
    v1::Rename& rename = *out.add_rename();
    rename.set_old_name(from);
    rename.set_new_name(to);
  }
  ToProto(alteration.add, *out.mutable_add());
  if (alteration.mass_delete_share) out.set_mass_delete_share(*alteration.mass_delete_share);
  ToProto(alteration.types, *out.mutable_types());
  for (const auto& [column, policy] : alteration.policies) {
    v1::PolicyChange& change = *out.add_policies();
    change.set_column(column);
    change.set_policy(EncodePolicy(policy));
  }
  for (const auto& [column, value] : alteration.defaults) {
    v1::ColumnDefault& column_default = *out.add_defaults();
    column_default.set_column(column);
    column_default.set_value(value);
  }
  out.set_dry_run(alteration.dry_run);
}

absl::StatusOr<Alteration> FromProto(const v1::AlterTableRequest& message) {
  Alteration alteration{.drop = ToVector(message.drop())};
  for (const v1::Rename& rename : message.rename()) {
    alteration.rename.emplace_back(rename.old_name(), rename.new_name());
  }
  ZIPPER_ASSIGN_OR_RETURN(alteration.add, DecodeColumnDefs(message.add()));
  if (message.has_mass_delete_share()) alteration.mass_delete_share = message.mass_delete_share();
  ZIPPER_ASSIGN_OR_RETURN(alteration.types, DecodeColumnDefs(message.types()));
  for (const v1::PolicyChange& change : message.policies()) {
    ZIPPER_ASSIGN_OR_RETURN(const Policy policy, DecodePolicy(change.policy()));
    alteration.policies.emplace_back(change.column(), policy);
  }
  for (const v1::ColumnDefault& column_default : message.defaults()) {
    alteration.defaults.emplace_back(column_default.column(), column_default.value());
  }
  alteration.dry_run = message.dry_run();
  return alteration;
}

void ToProto(const TableInfo& info, const Calendar& calendar, v1::Table& out) {
  out.set_name(info.name);
  ToProto(info.schema, *out.mutable_schema());
  out.set_commit(info.commit);
  out.set_table_id(info.table_id);
  out.set_restore_id(info.restore_id);
  out.set_loads(info.loads);
  out.set_undone_loads(info.undone_loads);
  out.set_versions(info.versions);
  out.set_live_keys(info.live_keys);
  out.set_disk_bytes(info.disk_bytes);
  out.set_first_time(FormatOptionalTime(info.first_time, calendar));
  out.set_last_time(FormatOptionalTime(info.last_time, calendar));
  out.set_pruned_before(FormatOptionalTime(info.pruned_before, calendar));
  out.set_month_ends_from(FormatOptionalTime(info.month_ends_from, calendar));
  out.set_archives(info.archives);
  EncodeTimestamp(info.created_at, *out.mutable_created_at());
  if (info.last_load_at) EncodeTimestamp(*info.last_load_at, *out.mutable_last_load_at());
  for (const Checkpoint& checkpoint : info.checkpoints)
    EncodeCheckpoint(checkpoint, *out.add_checkpoints());
}

absl::StatusOr<TableInfo> FromProto(const v1::Table& message) {
  if (!message.quarantine_error().empty()) {
    return TableInfo{.name = message.name(), .quarantine_error = message.quarantine_error()};
  }
  TableInfo info{.name = message.name(),
                 .commit = message.commit(),
                 .loads = message.loads(),
                 .undone_loads = message.undone_loads(),
                 .versions = message.versions(),
                 .live_keys = message.live_keys(),
                 .disk_bytes = message.disk_bytes(),
                 .first_time = ParseOptionalTime(message.first_time()),
                 .last_time = ParseOptionalTime(message.last_time()),
                 .pruned_before = ParseOptionalTime(message.pruned_before()),
                 .month_ends_from = ParseOptionalTime(message.month_ends_from()),
                 .archives = message.archives(),
                 .created_at = DecodeTimestamp(message.created_at()),
                 .table_id = message.table_id(),
                 .restore_id = message.restore_id()};
  ZIPPER_ASSIGN_OR_RETURN(info.schema, FromProto(message.schema()));
  if (message.has_last_load_at()) info.last_load_at = DecodeTimestamp(message.last_load_at());
  for (const auto& checkpoint : message.checkpoints())
    info.checkpoints.push_back(DecodeCheckpoint(checkpoint));
  return info;
}

void ToProto(const VerifyReport& report, v1::VerifyResponse& out) {
  out.set_keys(report.keys);
  out.set_versions(report.versions);
  out.set_fault_count(report.fault_count);
  for (const Fault& fault : report.faults) {
    v1::Fault& added = *out.add_faults();
    added.set_kind(fault.kind);
    added.set_detail(EscapeInvalidUtf8(fault.detail));
  }
}

VerifyReport FromProto(const v1::VerifyResponse& message) {
  VerifyReport report{message.keys(), message.versions(), message.fault_count()};
  for (const auto& fault : message.faults())
    report.faults.push_back({fault.kind(), fault.detail()});
  return report;
}

void ToProto(const PruneSpec& spec, v1::PruneRequest& out) {
  out.set_before(spec.before);
  out.set_keep_month_ends(spec.keep_month_ends);
  out.set_archive(spec.archive);
  out.set_discard_archives(spec.discard_archives);
}

PruneSpec FromProto(const v1::PruneRequest& message) {
  return {message.before(), message.keep_month_ends(), message.archive(),
          message.discard_archives()};
}

void ToProto(const RetentionResult& result, v1::RetentionResult& out) {
  out.set_keys(result.keys);
  out.set_versions(result.versions);
  out.set_statements(result.statements);
  AppendToField(result.clones, out.mutable_clones());
}

RetentionResult FromProto(const v1::RetentionResult& message) {
  return {message.keys(), message.versions(), message.statements(), ToVector(message.clones())};
}

void ToProto(const BackupResult& result, v1::BackupResponse& out) {
  out.set_backup(result.backup);
  out.set_tables(result.tables);
  out.set_bytes(result.bytes);
  out.set_kept(result.kept);
  for (const BackupResult::Failure& failure : result.failures) {
    v1::BackupFailure& added = *out.add_failures();
    added.set_table(failure.table);
    added.set_message(failure.message);
  }
  for (const BackupResult::MissingTable& missing_table : result.missing_tables) {
    v1::MissingTable& added = *out.add_missing_tables();
    added.set_table(missing_table.table);
    added.set_backup(missing_table.backup);
  }
}

BackupResult FromProto(const v1::BackupResponse& message) {
  BackupResult result{message.backup(), message.tables(), message.bytes(), message.kept()};
  for (const v1::BackupFailure& failure : message.failures()) {
    result.failures.push_back({failure.table(), failure.message()});
  }
  for (const v1::MissingTable& missing_table : message.missing_tables()) {
    result.missing_tables.push_back({missing_table.table(), missing_table.backup()});
  }
  return result;
}

void ToProto(const SystemTime& system_time, v1::SystemTime& out) {
  out.set_load(Number(system_time.load));
  out.set_commit(system_time.commit);
  out.set_known_at(system_time.known_at);
}

SystemTime FromProto(const v1::SystemTime& message) {
  return {LoadNumber{message.load()}, message.commit(), message.known_at()};
}

void ToProto(const PastCommit& commit, v1::PastCommit& out) {
  out.set_commit(commit.commit);
  out.set_schema_changed(commit.schema_changed);
}

PastCommit FromProto(const v1::PastCommit& message) {
  return {message.commit(), message.schema_changed()};
}

}  // namespace zipper::proto
