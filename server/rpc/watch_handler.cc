// The handler of Watch. It polls the table, so that a watcher costs a commit nothing, and holds a
// view only while it copies the next events.
#include <vector>

#include "absl/time/clock.h"
#include "proto/message_conversion.h"
#include "server/rpc/service.h"

namespace zipper::server {
namespace {

constexpr absl::Duration kCommitPollInterval = absl::Milliseconds(20);
constexpr size_t kMaxEventsPerPoll = 256;

absl::StatusOr<TablePosition> FindStartPosition(Call& call, const v1::WatchRequest& request) {
  ZIPPER_RETURN_IF_ERROR(call.WaitForLatestCommit());
  ZIPPER_RETURN_IF_ERROR(call.WaitForRequiredCommits(/*wait=*/true));
  ZIPPER_ASSIGN_OR_RETURN(const storage::TableView view, call.OpenView());
  TablePosition position = view.position();
  if (request.has_since()) {
    ZIPPER_RETURN_IF_ERROR(view.CheckPosition(proto::FromProto(request.since())));
    position.commit = request.since().commit();
  }
  return position;
}

absl::StatusOr<std::vector<CommitEvent>> ReadEventsAfter(Call& call,
                                                         const TablePosition& position) {
  ZIPPER_ASSIGN_OR_RETURN(const storage::TableView view, call.OpenView());
  ZIPPER_RETURN_IF_ERROR(view.CheckPosition(position));
  return view.ListCommits(position.commit + 1, kMaxEventsPerPoll);
}

// `event` is null in the first response.
absl::Status SendUpdate(Call& call, const TablePosition& position, const CommitEvent* event,
                        grpc::ServerWriter<v1::WatchResponse>& stream) {
  ZIPPER_RETURN_IF_ERROR(call.CheckStillAdmitted());
  v1::WatchResponse response;
  proto::ToProto(position, *response.mutable_position());
  if (event != nullptr) proto::ToProto(*event, *response.mutable_event());
  ZIPPER_ASSIGN_OR_RETURN(const bool sent,
                          call.RunWithTimeout([&] { return stream.Write(response); }));
  return sent ? absl::OkStatus() : MakeClientCancelledError();
}

absl::Status StreamCommits(Call& call, const v1::WatchRequest& request,
                           grpc::ServerWriter<v1::WatchResponse>& stream) {
  ZIPPER_RETURN_IF_ERROR(call.SetTable(request.table()));
  ZIPPER_RETURN_IF_ERROR(call.AcquireWatchSlot());
  ZIPPER_ASSIGN_OR_RETURN(TablePosition position, FindStartPosition(call, request));
  ZIPPER_RETURN_IF_ERROR(SendUpdate(call, position, nullptr, stream));
  while (true) {
    ZIPPER_RETURN_IF_ERROR(call.CheckStillAdmitted());
    absl::StatusOr<std::vector<CommitEvent>> events = ReadEventsAfter(call, position);
    if (!events.ok()) {
      // A follower briefly lacks a table while it installs a full copy.
      ZIPPER_RETURN_IF_ERROR(call.WaitForLatestCommit());
      ZIPPER_ASSIGN_OR_RETURN(events, ReadEventsAfter(call, position));
    }
    for (const CommitEvent& event : *events) {
      position.commit = event.commit;
      ZIPPER_RETURN_IF_ERROR(SendUpdate(call, position, &event, stream));
    }
    if (events->empty()) absl::SleepFor(kCommitPollInterval);
  }
}

}  // namespace

grpc::Status Service::Watch(Context* context, const v1::WatchRequest* request,
                            grpc::ServerWriter<v1::WatchResponse>* stream) {
  return RunCall(__func__, context,
                 [&](Call& call) { return StreamCommits(call, *request, *stream); });
}

}  // namespace zipper::server
