// Handlers of the RPCs that apply, undo or redo loads.
#include "proto/block_conversion.h"
#include "proto/json_rows.h"
#include "proto/message_conversion.h"
#include "proto/repeated_fields.h"
#include "server/rpc/load_stream.h"
#include "server/rpc/run_write.h"

namespace zipper::server {
namespace {

absl::Status FillResponse(Call& call, const absl::StatusOr<Receipt>& receipt, v1::Receipt* out) {
  if (!receipt.ok()) return receipt.status();
  call.SetReceipt(*receipt);
  proto::ToProto(*receipt, *out);
  return absl::OkStatus();
}

template <typename Request>
RepairSpec MakeRepairSpec(const Call& call, const Request& request) {
  return {proto::ToVector<LoadNumber>(request.loads()), request.dry_run(), call.GetAuthor()};
}

absl::StatusOr<std::unique_ptr<storage::Load>> BeginLoad(Call& call, LoadSpec spec) {
  spec.author = call.GetAuthor();
  return call.store_writer().BeginLoad(call.table(), std::move(spec));
}

absl::Status CommitLoad(Call& call, storage::Load& load, uint64_t row_count, v1::Receipt* out) {
  return FillResponse(call, load.Finish(row_count), out);
}

// Separate so that the view is released before the load commits: an erase queued ahead of the load
// waits for the view, which would deadlock.
absl::StatusOr<proto::JsonLoad> ParseJsonLoad(Call& call, const v1::ApplyDeltaRequest& request) {
  ZIPPER_ASSIGN_OR_RETURN(const storage::TableView view, call.store_reader().GetView(call.table()));
  absl::StatusOr<proto::JsonLoad> load = proto::ParseJsonLoad(request, view.schema());
  if (!load.ok()) return AddErrorContext("table " + call.table(), load.status());
  load->spec.ends = proto::FromProto(request.ends());
  return load;
}

absl::Status RunLocalLoad(Call& call, LoadStream<v1::LoadRequest>& stream,
                          v1::LoadResponse& response) {
  ZIPPER_ASSIGN_OR_RETURN(const auto load,
                          BeginLoad(call, proto::FromProto(stream.first_request().spec())));
  const auto add_block = [&](v1::RowBlock& message) {
    ZIPPER_ASSIGN_OR_RETURN(RowBlock block, proto::FromProto(message));
    message = v1::RowBlock();
    return load->Add(std::move(block));
  };
  ZIPPER_ASSIGN_OR_RETURN(const uint64_t row_count, stream.ReceiveBlocks(add_block));
  return CommitLoad(call, *load, row_count, response.mutable_receipt());
}

}  // namespace

grpc::Status Service::ApplyDelta(Context* context, const v1::ApplyDeltaRequest* request,
                                 v1::ApplyDeltaResponse* response) {
  return RunWrite(__func__, context, &Stub::ApplyDelta, *request, response, [&](Call& call) {
    ZIPPER_ASSIGN_OR_RETURN(proto::JsonLoad json, ParseJsonLoad(call, *request));
    ZIPPER_ASSIGN_OR_RETURN(const auto load, BeginLoad(call, std::move(json.spec)));
    for (RowBlock& block : json.blocks) ZIPPER_RETURN_IF_ERROR(load->Add(std::move(block)));
    return CommitLoad(call, *load, request->upserts_size() + request->deletes_size(),
                      response->mutable_receipt());
  });
}

grpc::Status Service::Load(Context* context, grpc::ServerReader<v1::LoadRequest>* reader,
                           v1::LoadResponse* response) {
  return RunCall(__func__, context, [&](Call& call) {
    LoadStream stream(node_, call, *context, *reader);
    ZIPPER_RETURN_IF_ERROR(stream.ReadFirstRequest(&v1::LoadRequest::has_spec, "spec"));
    ZIPPER_RETURN_IF_ERROR(call.SetTable(stream.first_request().spec().table()));
    return stream.RunOnLeader(&Stub::Load, response,
                              [&] { return RunLocalLoad(call, stream, *response); });
  });
}

grpc::Status Service::Undo(Context* context, const v1::UndoRequest* request,
                           v1::UndoResponse* response) {
  return RunWrite(__func__, context, &Stub::Undo, *request, response, [&](Call& call) {
    return FillResponse(call,
                        call.store_writer().Undo(call.table(), MakeRepairSpec(call, *request)),
                        response->mutable_receipt());
  });
}

grpc::Status Service::Redo(Context* context, const v1::RedoRequest* request,
                           v1::RedoResponse* response) {
  return RunWrite(__func__, context, &Stub::Redo, *request, response, [&](Call& call) {
    return FillResponse(call,
                        call.store_writer().Redo(call.table(), MakeRepairSpec(call, *request)),
                        response->mutable_receipt());
  });
}

}  // namespace zipper::server
