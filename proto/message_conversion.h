// Converts request and result types to and from protobuf messages. The caller sets a request's
// `table` field.
#pragma once

#include "absl/status/statusor.h"
#include "model/commit_event.h"
#include "model/job_report.h"
#include "model/load.h"
#include "model/query.h"
#include "zipper/v1/commit.pb.h"
#include "zipper/v1/job.pb.h"
#include "zipper/v1/load.pb.h"
#include "zipper/v1/read.pb.h"
#include "zipper/v1/table.pb.h"

namespace zipper::proto {

void ToProto(const std::vector<ColumnDef>& columns,
             google::protobuf::RepeatedPtrField<v1::ColumnDef>& out);
void ToProto(const Schema& schema, v1::Schema& out);
void ToProto(const Alteration& alteration, v1::AlterTableRequest& out);
void ToProto(const TableInfo& info, const Calendar& calendar, v1::Table& out);
void ToProto(const VerifyReport& report, v1::VerifyResponse& out);
void ToProto(const PruneSpec& spec, v1::PruneRequest& out);
void ToProto(const RetentionResult& result, v1::RetentionResult& out);
void ToProto(const BackupResult& result, v1::BackupResponse& out);
absl::StatusOr<Schema> FromProto(const v1::Schema& message);
absl::StatusOr<Alteration> FromProto(const v1::AlterTableRequest& message);
absl::StatusOr<TableInfo> FromProto(const v1::Table& message);
VerifyReport FromProto(const v1::VerifyResponse& message);
PruneSpec FromProto(const v1::PruneRequest& message);
RetentionResult FromProto(const v1::RetentionResult& message);
BackupResult FromProto(const v1::BackupResponse& message);

void ToProto(const SystemTime& system_time, v1::SystemTime& out);
void ToProto(const PastCommit& commit, v1::PastCommit& out);
SystemTime FromProto(const v1::SystemTime& message);
PastCommit FromProto(const v1::PastCommit& message);

// Leaves the field unset if `system_time` is empty.
template <typename Request>
void SetSystemTime(const SystemTime& system_time, Request& request) {
  if (!system_time.empty()) ToProto(system_time, *request.mutable_system_time());
}

// A server sends this key with kAcceptedKey if it knows the LoadSpec fields that release 0.1.0
// lacks. That release would ignore them and store different rows.
inline constexpr char kExtendedSpecKey[] = "zipper-extended-spec";

Ends FromProto(v1::Ends ends);
void ToProto(const LoadSpec& spec, v1::LoadSpec& out);
void ToProto(const Receipt& receipt, v1::Receipt& out);
void ToProto(const LedgerEntry& entry, const Calendar& calendar, v1::LedgerEntry& out);
LoadSpec FromProto(const v1::LoadSpec& message);
Receipt FromProto(const v1::Receipt& message);
LedgerEntry FromProto(const v1::LedgerEntry& message);
void ToProto(const Erasure& erasure, v1::Erasure& out);
Erasure FromProto(const v1::Erasure& message);

void ToProto(const Projection& projection, v1::Projection& out);
void ToProto(const LookupSpec& spec, v1::BatchAsOfRequest& out);
void ToProto(const ScanSpec& spec, v1::ScanRequest& out);
void ToProto(const CountSpec& spec, v1::CountRequest& out);
void ToProto(const ChangesSpec& spec, v1::ChangesRequest& out);
Projection FromProto(const v1::Projection& message);
Selection FromProto(const v1::Selection& message);
LookupSpec FromProto(const v1::BatchAsOfRequest& message);
ScanSpec FromProto(const v1::ScanRequest& message);
CountSpec FromProto(const v1::CountRequest& message);
ChangesSpec FromProto(const v1::ChangesRequest& message);

void ToProto(const TablePosition& position, v1::TablePosition& out);
void ToProto(const CommitEvent& event, v1::CommitEvent& out);
void ToProto(const JobReport& report, v1::JobReport& out);
TablePosition FromProto(const v1::TablePosition& message);
CommitEvent FromProto(const v1::CommitEvent& message);
JobReport FromProto(const v1::JobReport& message);

}  // namespace zipper::proto
