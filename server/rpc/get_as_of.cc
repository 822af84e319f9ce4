#include "server/rpc/get_as_of.h"

#include <array>
#include <deque>

#include "proto/json_rows.h"
#include "proto/message_conversion.h"
#include "server/rpc/past_commit.h"

namespace zipper::server {
namespace {

constexpr int kCallsPerQueue = 64;
// A lookup that takes longer than this is assumed to have waited for disk I/O.
constexpr std::chrono::microseconds kSlowLookupThreshold(500);

absl::Status HandleGetAsOf(Call& call, const v1::GetAsOfRequest& request,
                           v1::GetAsOfResponse& response) {
  ZIPPER_ASSIGN_OR_RETURN(const storage::TableView view,
                          call.OpenViewAt(proto::FromProto(request.system_time())));
  SetPastCommit(view, response);
  ZIPPER_ASSIGN_OR_RETURN(const auto key_values, proto::ParseJsonKey(request.key(), view.schema()));
  KeyBlock key{.rows = 1, .keys = Block(key_values.size())};
  for (size_t i = 0; i < key_values.size(); ++i) key.keys[i].Append(Value::Text(key_values[i]));
  const LookupSpec spec{proto::GetProjection(request), request.as_of(), request.extend_first()};
  ZIPPER_ASSIGN_OR_RETURN(const auto columns, GetProjectedColumns(view.schema(), spec.projection));
  if (request.describe_columns()) proto::ToProto(columns, *response.mutable_columns());
  const auto fill_response = [&](VersionBlock& block) {
    response.set_miss(static_cast<v1::Miss>(block.misses[0]));
    if (block.misses[0] != Miss::kNone) return absl::OkStatus();
    proto::ToJsonVersion(block, 0, columns, view.calendar(), *response.mutable_version());
    // Only previous values can make a single row exceed kMaxReplyBytes.
    return spec.projection.previous.empty() ? absl::OkStatus() : CheckReplySize(response);
  };
  return view.LookUpAsOf(spec, key, std::ref(fill_response));
}

// The state of one asynchronous GetAsOf call, reused for successive calls. Its address is the
// completion queue tag.
class AsyncCallState {
 public:
  AsyncCallState(Service& service, grpc::ServerCompletionQueue& queue,
                 std::atomic<bool>& last_call_slow)
      : service_(service),
        method_(service.GetMethodInfo("GetAsOf")),
        queue_(queue),
        last_call_slow_(last_call_slow) {
    RequestNextCall();
  }

  // Handles a completion queue event. Returns false once the server has shut down.
  bool HandleEvent(bool ok) {
    if (call_in_progress_) {
      RequestNextCall();
    } else if (ok) {
      StartCall();
    } else {
      return false;
    }
    return true;
  }

 private:
  void RequestNextCall() {
    if (worker_thread_.joinable()) worker_thread_.join();
    call_in_progress_ = false;
    writer_.reset();
    context_.emplace();
    writer_.emplace(&*context_);
    arena_.Reset();
    request_ = google::protobuf::Arena::CreateMessage<v1::GetAsOfRequest>(&arena_);
    service_.RequestGetAsOf(&*context_, request_, &*writer_, &queue_, &queue_, this);
  }

  void StartCall() {
    call_in_progress_ = true;
    call_.emplace(service_.node(), method_, *context_);
    absl::Status status = call_->Admit();
    if (status.ok()) status = call_->SetTable(request_->table());
    const bool can_run_inline =
        !last_call_slow_ && request_->previous().empty() && !request_->has_system_time();
    if (!status.ok() || (can_run_inline && call_->WaitForRequiredCommits(/*wait=*/false).ok())) {
      FinishCall(status);
    } else {
      worker_thread_ =
          std::jthread([this] { FinishCall(call_->WaitForRequiredCommits(/*wait=*/true)); });
    }
  }

  void FinishCall(const absl::Status& admission_status) {
    auto* response = google::protobuf::Arena::CreateMessage<v1::GetAsOfResponse>(&arena_);
    const auto start_time = std::chrono::steady_clock::now();
    const grpc::Status status = call_->Finish(
        admission_status.ok() ? HandleGetAsOf(*call_, *request_, *response) : admission_status);
    last_call_slow_ = std::chrono::steady_clock::now() - start_time > kSlowLookupThreshold;
    call_.reset();
    writer_->Finish(*response, status, this);
  }

  Service& service_;
  const MethodInfo& method_;
  grpc::ServerCompletionQueue& queue_;
  std::atomic<bool>& last_call_slow_;  // Shared by all calls of `queue_`.
  alignas(std::max_align_t) std::array<char, 4096> arena_buffer_{};
  google::protobuf::Arena arena_{arena_buffer_.data(), arena_buffer_.size()};
  v1::GetAsOfRequest* request_ = nullptr;
  std::optional<grpc::ServerContext> context_;
  std::optional<grpc::ServerAsyncResponseWriter<v1::GetAsOfResponse>> writer_;
  std::optional<Call> call_;
  bool call_in_progress_ = false;
  std::jthread worker_thread_;  // Only for a call that could block the polling thread.
};

void PollQueue(Service& service, grpc::ServerCompletionQueue& queue, std::latch& active_queues) {
  std::atomic<bool> last_call_slow = false;
  std::deque<AsyncCallState> call_states;
  for (int i = 0; i < kCallsPerQueue; ++i) call_states.emplace_back(service, queue, last_call_slow);
  void* tag = nullptr;
  bool ok = false;
  for (int active_count = kCallsPerQueue; queue.Next(&tag, &ok);) {
    if (!static_cast<AsyncCallState*>(tag)->HandleEvent(ok) && --active_count == 0) {
      active_queues.count_down();
    }
  }
}

}  // namespace

GetAsOfPoller::GetAsOfPoller(Service& service, grpc::ServerBuilder& builder)
    : service_(service),
      // Idle pollers alternate in polling the sockets, and each switch costs a wakeup.
      queues_(std::clamp(std::thread::hardware_concurrency() / 2, 1U, 8U)),
      active_queues_(std::ssize(queues_)) {
  for (auto& queue : queues_) queue = builder.AddCompletionQueue();
}

void GetAsOfPoller::Start() {
  for (const auto& queue : queues_) {
    threads_.emplace_back(PollQueue, std::ref(service_), std::ref(*queue),
                          std::ref(active_queues_));
  }
}

// A queue may be shut down only after its server, and once no AsyncCallState can request another
// call.
void GetAsOfPoller::Join() {
  active_queues_.wait();
  for (const auto& queue : queues_) queue->Shutdown();
  threads_.clear();
}

}  // namespace zipper::server
