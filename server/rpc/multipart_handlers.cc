// Handlers of the RPCs of a multipart load. All run on the leader of the load's table.
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "proto/message_conversion.h"
#include "proto/repeated_fields.h"
#include "server/rpc/load_stream.h"
#include "server/rpc/run_write.h"

namespace zipper::server {
namespace {

absl::StatusOr<std::shared_ptr<MultipartLoad>> MakeMultipartLoad(Call& call,
                                                                 const v1::LoadSpec& message) {
  if (message.SpaceUsedLong() > MultipartRegistry::kMaxSpecBytes) {
    return MakeError(Reason::kTooLarge, "the `spec` of a multipart load is limited to ",
                     MultipartRegistry::kMaxSpecBytes, " bytes");
  }
  LoadSpec spec = proto::FromProto(message);
  ZIPPER_ASSIGN_OR_RETURN(const storage::TableView view, call.store_reader().GetView(call.table()));
  ZIPPER_RETURN_IF_ERROR(view.ValidateLoad(spec));
  return std::make_shared<MultipartLoad>(call.store_reader(), call.table(), view.position(),
                                         std::move(spec));
}

absl::Status ReceivePart(Call& call, const MultipartRegistry& registry,
                         LoadStream<v1::LoadPartRequest>& stream, v1::LoadPartResponse& response) {
  const v1::PartHeader& header = stream.first_request().header();
  ZIPPER_ASSIGN_OR_RETURN(const auto load, registry.Find(call.table(), header.handle()));
  ZIPPER_RETURN_IF_ERROR(registry.CheckPartLimit());
  ZIPPER_ASSIGN_OR_RETURN(const MultipartLoad::PartId id,
                          load->BeginPart(header, call.store_maintenance().CreateSpoolFile()));
  absl::Cleanup remove_part = [&] { load->RemovePart(id); };
  ZIPPER_ASSIGN_OR_RETURN(const uint64_t row_count, stream.ReceiveBlocks([&](v1::RowBlock& block) {
    return load->AppendBlock(id, block);
  }));
  ZIPPER_RETURN_IF_ERROR(load->FinishPart(id, row_count));
  std::move(remove_part).Cancel();
  response.set_part(id);
  return absl::OkStatus();
}

}  // namespace

grpc::Status Service::BeginMultipartLoad(Context* context,
                                         const v1::BeginMultipartLoadRequest* request,
                                         v1::BeginMultipartLoadResponse* response) {
  return RunWrite(__func__, context, &Stub::BeginMultipartLoad, *request, response,
                  [&](Call& call) {
                    ZIPPER_ASSIGN_OR_RETURN(auto load, MakeMultipartLoad(call, request->spec()));
                    ZIPPER_ASSIGN_OR_RETURN(*response->mutable_handle(),
                                            node_.multipart_loads.Add(std::move(load)));
                    return absl::OkStatus();
                  });
}

grpc::Status Service::LoadPart(Context* context, grpc::ServerReader<v1::LoadPartRequest>* reader,
                               v1::LoadPartResponse* response) {
  return RunCall(__func__, context, [&](Call& call) {
    LoadStream stream(node_, call, *context, *reader);
    ZIPPER_RETURN_IF_ERROR(stream.ReadFirstRequest(&v1::LoadPartRequest::has_header, "header"));
    ZIPPER_RETURN_IF_ERROR(call.SetTable(stream.first_request().header().table()));
    ZIPPER_RETURN_IF_ERROR(node_.part_limiter.TryAcquire());
    const absl::Cleanup release_slot = [&] { node_.part_limiter.Release(); };
    return stream.RunOnLeader(&Stub::LoadPart, response, [&] {
      return ReceivePart(call, node_.multipart_loads, stream, *response);
    });
  });
}

grpc::Status Service::CommitMultipartLoad(Context* context,
                                          const v1::CommitMultipartLoadRequest* request,
                                          v1::CommitMultipartLoadResponse* response) {
  const auto handler = [&](Call& call) {
    ZIPPER_ASSIGN_OR_RETURN(const auto load,
                            node_.multipart_loads.Find(call.table(), request->handle()));
    MessagePermit permit(node_.message_memory);
    ZIPPER_ASSIGN_OR_RETURN(const Receipt receipt,
                            load->Commit(proto::ToVector<MultipartLoad::PartId>(request->parts()),
                                         call.GetAuthor(), call.store_writer(), permit));
    call.SetReceipt(receipt);
    proto::ToProto(receipt, *response->mutable_receipt());
    return absl::OkStatus();
  };
  return RunWrite(__func__, context, &Stub::CommitMultipartLoad, *request, response, handler);
}

grpc::Status Service::AbortMultipartLoad(Context* context,
                                         const v1::AbortMultipartLoadRequest* request,
                                         v1::AbortMultipartLoadResponse* response) {
  const auto handler = [&](Call& call) {
    const auto load = node_.multipart_loads.Find(call.table(), request->handle());
    if (!load.ok()) return absl::OkStatus();
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<Receipt> receipt, (*load)->Abort());
    if (receipt) proto::ToProto(*receipt, *response->mutable_receipt());
    return absl::OkStatus();
  };
  return RunWrite(__func__, context, &Stub::AbortMultipartLoad, *request, response, handler);
}

}  // namespace zipper::server
