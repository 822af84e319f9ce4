// Handlers of ReportJob and ListJobs.
//
// In a cluster, both also go to the table's leader, so that every node lists the same reports. An
// unreachable leader delays them by kLeaderTimeout, but never fails them: that is when alerts
// matter.
#include <algorithm>
#include <map>

#include "absl/time/clock.h"
#include "proto/message_conversion.h"
#include "server/rpc/service.h"

namespace zipper::server {
namespace {

constexpr absl::Duration kLeaderTimeout = absl::Seconds(2);

// Returns true if another node leads the table of `call`, and has answered `request`.
template <typename StubMethod, typename Request, typename Response>
bool TryCallLeader(Node& node, Call& call, StubMethod stub_method, const Request& request,
                   Response& response) {
  if (call.IsForwarded()) return false;
  const std::string address =
      node.cluster.GetLeaderAddress(call.table(), absl::InfinitePast()).value_or("");
  if (address.empty()) return false;
  const absl::StatusOr<std::shared_ptr<grpc::Channel>> channel = node.peers.GetChannel(address);
  if (!channel.ok()) return false;
  const std::shared_ptr<grpc::ClientContext> context = call.MakeForwardingContext();
  context->set_deadline(absl::ToChronoTime(call.ComputeDeadline(kLeaderTimeout)));
  v1::ZipperService::Stub stub(*channel);
  return (stub.*stub_method)(&*context, request, &response).ok();
}

}  // namespace

grpc::Status Service::ReportJob(Context* context, const v1::ReportJobRequest* request,
                                v1::ReportJobResponse* response) {
  return RunCall(__func__, context, [&](Call& call) -> absl::Status {
    ZIPPER_RETURN_IF_ERROR(call.SetTable(request->table()));
    // A publisher only reads its table.
    if (request->report().kind() != "publish") {
      ZIPPER_RETURN_IF_ERROR(call.caller().CheckRole(Role::kWrite));
    }
    JobReport report = proto::FromProto(request->report());
    ZIPPER_RETURN_IF_ERROR(JobRegistry::ValidateReport(report));
    if (TryCallLeader(node_, call, &v1::ZipperService::Stub::ReportJob, *request, *response)) {
      return absl::OkStatus();
    }
    report.at = absl::Now();
    node_.jobs.Record(call.store_reader(), call.table(), std::move(report));
    return absl::OkStatus();
  });
}

grpc::Status Service::ListJobs(Context* context, const v1::ListJobsRequest* request,
                               v1::ListJobsResponse* response) {
  return RunCall(__func__, context, [&](Call& call) -> absl::Status {
    ZIPPER_RETURN_IF_ERROR(call.SetTable(request->table()));
    std::vector<JobReport> reports =
        node_.jobs.List(call.store_reader(), call.table(), absl::Now());
    if (v1::ListJobsResponse leader_response;
        TryCallLeader(node_, call, &v1::ZipperService::Stub::ListJobs, *request, leader_response)) {
      for (const v1::JobReport& report : leader_response.reports()) {
        reports.push_back(proto::FromProto(report));
      }
    }
    std::ranges::stable_sort(reports, {}, &JobReport::at);
    std::map<std::pair<std::string, std::string>, JobReport> latest_reports;
    for (const JobReport& report : reports) latest_reports[{report.kind, report.name}] = report;
    for (const auto& [id, report] : latest_reports) {
      // The forwarding node needs a retirement to override its own earlier report.
      if (!report.retired || call.IsForwarded()) proto::ToProto(report, *response->add_reports());
    }
    return absl::OkStatus();
  });
}

}  // namespace zipper::server
