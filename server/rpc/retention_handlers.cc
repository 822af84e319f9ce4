// Handlers of the RPCs that remove history or restore it.
#include <vector>

#include "model/erase_limit.h"
#include "proto/message_conversion.h"
#include "proto/repeated_fields.h"
#include "server/rpc/run_write.h"

namespace zipper::server {
namespace {

absl::Status FillRetentionResult(const absl::StatusOr<RetentionResult>& result,
                                 v1::RetentionResult* out) {
  if (result.ok()) proto::ToProto(*result, *out);
  return result.status();
}

template <typename Request>
absl::Status EraseRequestedKeys(Call& call, const Request& request, ErasureKind kind,
                                v1::RetentionResult* out) {
  ZIPPER_RETURN_IF_ERROR(CheckErasedKeyCount(request.keys_size()));
  if (!request.key().empty() && !request.keys().empty()) {
    return WithDetail(MakeError(Reason::kBadRequest, "set either `key` or `keys`, not both"),
                      kFieldDetail, "key,keys");
  }
  EraseSpec spec{.kind = kind, .author = call.GetAuthor(), .dry_run = request.dry_run()};
  if (request.keys().empty()) spec.keys.push_back(proto::ToVector(request.key()));
  for (const v1::Key& key : request.keys()) spec.keys.push_back(proto::ToVector(key.values()));
  ZIPPER_ASSIGN_OR_RETURN(RetentionResult result,
                          call.store_writer().EraseKeys(call.table(), spec));
  std::erase_if(result.clones,
                [&](const std::string& table) { return !call.caller().CanAccessTable(table); });
  return FillRetentionResult(result, out);
}

}  // namespace

grpc::Status Service::Prune(Context* context, const v1::PruneRequest* request,
                            v1::PruneResponse* response) {
  return RunWrite(__func__, context, &Stub::Prune, *request, response, [&](Call& call) {
    PruneSpec spec = proto::FromProto(*request);
    spec.author = call.GetAuthor();
    return FillRetentionResult(call.store_writer().Prune(call.table(), spec),
                               response->mutable_result());
  });
}

grpc::Status Service::Unarchive(Context* context, const v1::UnarchiveRequest* request,
                                v1::UnarchiveResponse* response) {
  return RunWrite(__func__, context, &Stub::Unarchive, *request, response, [&](Call& call) {
    return FillRetentionResult(call.store_writer().Unarchive(call.table(), call.GetAuthor()),
                               response->mutable_result());
  });
}

grpc::Status Service::Erase(Context* context, const v1::EraseRequest* request,
                            v1::EraseResponse* response) {
  return RunWrite(__func__, context, &Stub::Erase, *request, response, [&](Call& call) {
    const ErasureKind kind = request->permanent() ? ErasureKind::kPermanent : ErasureKind::kErase;
    return EraseRequestedKeys(call, *request, kind, response->mutable_result());
  });
}

grpc::Status Service::LiftErasure(Context* context, const v1::LiftErasureRequest* request,
                                  v1::LiftErasureResponse* response) {
  return RunWrite(__func__, context, &Stub::LiftErasure, *request, response, [&](Call& call) {
    return EraseRequestedKeys(call, *request, ErasureKind::kLift, response->mutable_result());
  });
}

}  // namespace zipper::server
