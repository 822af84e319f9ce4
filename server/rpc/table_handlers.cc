// Handlers of the RPCs that create, change, remove or maintain whole tables.
#include "proto/message_conversion.h"
#include "server/rpc/run_write.h"

namespace zipper::server {
namespace {

absl::Status FillTable(const absl::StatusOr<TableInfo>& info, v1::Table* out) {
  if (!info.ok()) return info.status();
  ZIPPER_ASSIGN_OR_RETURN(const Calendar calendar, info->schema.MakeCalendar());
  proto::ToProto(*info, calendar, *out);
  return absl::OkStatus();
}

template <typename Request>
NewNameSpec MakeNewNameSpec(const Call& call, const Request& request) {
  return {request.new_name(), request.dry_run(), call.GetAuthor()};
}

}  // namespace

grpc::Status Service::CreateTable(Context* context, const v1::CreateTableRequest* request,
                                  v1::CreateTableResponse* response) {
  return RunWrite(__func__, context, &Stub::CreateTable, *request, response, [&](Call& call) {
    ZIPPER_ASSIGN_OR_RETURN(const Schema schema, proto::FromProto(request->schema()));
    return FillTable(call.store_writer().CreateTable(call.table(), schema, call.GetAuthor()),
                     response->mutable_table());
  });
}

grpc::Status Service::AlterTable(Context* context, const v1::AlterTableRequest* request,
                                 v1::AlterTableResponse* response) {
  return RunWrite(__func__, context, &Stub::AlterTable, *request, response, [&](Call& call) {
    ZIPPER_ASSIGN_OR_RETURN(Alteration alteration, proto::FromProto(*request));
    alteration.author = call.GetAuthor();
    return FillTable(call.store_writer().AlterTable(call.table(), alteration),
                     response->mutable_table());
  });
}

grpc::Status Service::RenameTable(Context* context, const v1::RenameTableRequest* request,
                                  v1::RenameTableResponse* response) {
  return RunWrite(__func__, context, &Stub::RenameTable, *request, response, [&](Call& call) {
    ZIPPER_ASSIGN_OR_RETURN(
        const TableInfo info,
        call.store_writer().RenameTable(request->table(), MakeNewNameSpec(call, *request)));
    // Call::Finish adds the token of the old name.
    if (!request->dry_run()) call.AddCommitTrailer({info.name, info.table_id, info.commit});
    return FillTable(info, response->mutable_table());
  });
}

grpc::Status Service::CloneTable(Context* context, const v1::CloneTableRequest* request,
                                 v1::CloneTableResponse* response) {
  return RunWrite(__func__, context, &Stub::CloneTable, *request, response, [&](Call& call) {
    return FillTable(
        call.store_writer().CloneTable(request->table(), MakeNewNameSpec(call, *request)),
        response->mutable_table());
  });
}

grpc::Status Service::DropTable(Context* context, const v1::DropTableRequest* request,
                                v1::DropTableResponse* response) {
  return RunWrite(__func__, context, &Stub::DropTable, *request, response,
                  [](Call& call) { return call.store_writer().DropTable(call.table()); });
}

grpc::Status Service::Compact(Context* context, const v1::CompactRequest* request,
                              v1::CompactResponse* response) {
  return RunCall(__func__, context, [&](Call& call) {
    ZIPPER_RETURN_IF_ERROR(call.SetTable(request->table()));
    ZIPPER_RETURN_IF_ERROR(call.WaitForRequiredCommits(/*wait=*/true));
    ZIPPER_RETURN_IF_ERROR(call.store_maintenance().Compact(call.table()));
    ZIPPER_ASSIGN_OR_RETURN(const storage::TableView view, call.OpenView());
    return FillTable(view.GetInfo(), response->mutable_table());
  });
}

grpc::Status Service::Backup(Context* context, const v1::BackupRequest* /*request*/,
                             v1::BackupResponse* response) {
  return RunCall(__func__, context, [&](Call& call) {
    ZIPPER_RETURN_IF_ERROR(call.caller().CheckTable(""));
    ZIPPER_RETURN_IF_ERROR(call.WaitForLatestCommit());
    ZIPPER_RETURN_IF_ERROR(call.WaitForRequiredCommits(/*wait=*/true));
    ZIPPER_ASSIGN_OR_RETURN(const BackupResult result, call.store_maintenance().CreateBackup());
    if (result.failures.empty()) node_.metrics.RecordBackup();
    proto::ToProto(result, *response);
    return absl::OkStatus();
  });
}

}  // namespace zipper::server
