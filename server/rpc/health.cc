#include "server/rpc/health.h"

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "zipper/v1/service.grpc.pb.h"

namespace zipper::server {
namespace {

// Shorter than the server's shutdown grace period, so that watchers receive NOT_SERVING.
constexpr absl::Duration kWatchPollInterval = absl::Milliseconds(50);

}  // namespace

HealthService::Response::ServingStatus HealthService::GetServingStatus(
    const Request& request) const {
  if (!request.service().empty() && request.service() != v1::ZipperService::service_full_name()) {
    return Response::SERVICE_UNKNOWN;
  }
  return serving_ ? Response::SERVING : Response::NOT_SERVING;
}

grpc::Status HealthService::Check(grpc::ServerContext* /*context*/, const Request* request,
                                  Response* response) {
  response->set_status(GetServingStatus(*request));
  if (response->status() != Response::SERVICE_UNKNOWN) return {};
  return {grpc::NOT_FOUND, "unknown service"};
}

grpc::Status HealthService::Watch(grpc::ServerContext* context, const Request* request,
                                  grpc::ServerWriter<Response>* stream) {
  // gRPC clients would treat any other status code as an unhealthy server.
  if (!watcher_limiter_.TryAcquire().ok()) {
    return {grpc::UNIMPLEMENTED, "too many concurrent Watch streams; call Check instead"};
  }
  const absl::Cleanup release_slot = [&] { watcher_limiter_.Release(); };
  watchdog_.Disarm(*context).IgnoreError();
  for (Response last_response; !context->IsCancelled(); absl::SleepFor(kWatchPollInterval)) {
    const Response::ServingStatus status = GetServingStatus(*request);
    if (status == last_response.status()) continue;
    last_response.set_status(status);
    if (!stream->Write(last_response)) break;
  }
  return grpc::Status::CANCELLED;
}

}  // namespace zipper::server
