#include "server/rpc/call.h"

#include "absl/time/clock.h"
#include "model/assert.h"
#include "model/cancellation.h"
#include "model/limits.h"
#include "proto/status_conversion.h"
#include "server/monitoring/log.h"

namespace zipper::server {
namespace {

constexpr absl::Duration kCommitWaitTimeout = absl::Seconds(10);
// The metadata key that marks a forwarded write. Its value is the name on the original client's
// certificate.
constexpr char kForwardedKey[] = "zipper-forwarded-bin";

// Returns whether `status` is caused by the server rather than by the request.
bool IsServerError(const absl::Status& status) {
  return absl::IsDataLoss(status) || absl::IsInternal(status) || absl::IsUnknown(status) ||
         HasReason(status, Reason::kStorageFailure) || HasReason(status, Reason::kNoSpace);
}

const char* GetOutcomeLabel(const absl::Status& status, const Receipt& receipt) {
  if (!status.ok()) {
    return IsServerError(status) || absl::IsUnavailable(status) ? "failed" : "refused";
  }
  if (receipt.dry_run) return "dry_run";
  return receipt.repeated ? "repeated" : "committed";
}

std::string GetCertificateName(const grpc::ServerContext& context) {
  const std::shared_ptr<const grpc::AuthContext> auth_context = context.auth_context();
  if (auth_context == nullptr) return "";
  std::vector<grpc::string_ref> names = auth_context->FindPropertyValues("x509_common_name");
  if (names.empty()) names = auth_context->FindPropertyValues("x509_subject_alternative_name");
  return names.empty() ? "" : ToPrintable({names[0].data(), names[0].size()});
}

}  // namespace

Call::Call(Node& node, const MethodInfo& method, grpc::ServerContext& context)
    : node_(node), method_(method), context_(context) {
  ++node_.active_call_count;
}

Call::~Call() {
  if (acquired_limiter_ != nullptr) acquired_limiter_->Release();
  --node_.active_call_count;
}

absl::Status Call::Admit() {
  ZIPPER_ASSERT(caller_ == nullptr);
  ZIPPER_ASSIGN_OR_RETURN(caller_,
                          node_.authenticator.Authenticate(GetHeader(proto::kAuthorizationKey)));
  ZIPPER_RETURN_IF_ERROR(caller_->CheckRole(method_.required_role));
  if (const absl::Status status = node_.CheckServing(); !status.ok()) {
    return IsForwarded() ? MakeError(Reason::kNotOwner, status.message()) : status;
  }
  if (method_.kind == MethodKind::kLookup) return absl::OkStatus();
  ConcurrencyLimiter& limiter =
      method_.kind == MethodKind::kScan ? node_.scan_limiter : node_.load_limiter;
  ZIPPER_RETURN_IF_ERROR(limiter.TryAcquire());
  acquired_limiter_ = &limiter;
  if (method_.kind == MethodKind::kScan) {
    ZIPPER_ASSIGN_OR_RETURN(read_memory_, node_.store_maintenance->ReserveReadMemory());
  }
  return absl::OkStatus();
}

absl::Status Call::SetTable(const std::string& table) {
  ZIPPER_ASSERT(caller_ != nullptr);
  ZIPPER_RETURN_IF_ERROR(ValidateTableName(table));
  table_ = table;
  return caller_->CheckTable(table);
}

absl::Status Call::WaitForRequiredCommits(bool wait) {
  const absl::Time deadline = wait ? ComputeDeadline(kCommitWaitTimeout) : absl::InfinitePast();
  for (auto [header, end] = context_.client_metadata().equal_range(proto::kCommitKey);
       header != end; ++header) {
    const auto token = proto::CommitToken::Parse({header->second.data(), header->second.size()});
    if (!token || !ValidateTableName(token->table).ok()) {
      return MakeError(Reason::kBadRequest, "malformed ", proto::kCommitKey,
                       " header; copy its value from the trailers of a write");
    }
    if (table_.empty() ? !caller_->CanAccessTable(token->table) : token->table != table_) continue;
    ZIPPER_RETURN_IF_ERROR(
        node_.cluster.WaitForCommit(token->table, token->table_id, token->commit_number, deadline));
    if (!table_.empty()) required_commit_ = token;
  }
  return required_commit_ ? absl::OkStatus() : node_.cluster.WaitForCommit(table_, 0, 0, deadline);
}

absl::Status Call::WaitForLatestCommit() {
  return node_.cluster.WaitForLatestCommit(table_, ComputeDeadline(kCommitWaitTimeout));
}

absl::StatusOr<storage::TableView> Call::OpenView() {
  ZIPPER_ASSIGN_OR_RETURN(storage::TableView view, store_reader().GetView(table_));
  if (!required_commit_ || required_commit_->table_id != view.table_id() ||
      required_commit_->commit_number <= view.commit_number()) {
    return view;
  }
  // This node has applied every commit that exists, so waiting longer would not help.
  AddCommitTrailer({table_, view.table_id(), view.commit_number()});
  return MakeError(Reason::kUnavailable, "the read requires commit ",
                   required_commit_->commit_number, " of table ", table_,
                   ", whose latest commit is ", view.commit_number(),
                   "; was it restored from a backup?");
}

absl::StatusOr<storage::TableView> Call::OpenViewAt(const SystemTime& system_time) {
  if (system_time.empty()) return OpenView();
  const auto open_view = [&]() -> absl::StatusOr<storage::TableView> {
    ZIPPER_ASSIGN_OR_RETURN(const storage::TableView view, OpenView());
    return view.AtSystemTime(system_time);
  };
  // A node that lags may lack the commit, and would resolve a wall-clock time to an earlier one.
  if (system_time.known_at.empty()) {
    absl::StatusOr<storage::TableView> view = open_view();
    if (!HasReason(view.status(), Reason::kUnknownCommit) &&
        !HasReason(view.status(), Reason::kUnknownLoad)) {
      return view;
    }
  }
  ZIPPER_RETURN_IF_ERROR(WaitForLatestCommit());
  return open_view();
}

absl::Status Call::AcquireWatchSlot() {
  ZIPPER_ASSERT(acquired_limiter_ == nullptr);
  ZIPPER_RETURN_IF_ERROR(node_.watch_limiter.TryAcquire());
  acquired_limiter_ = &node_.watch_limiter;
  return absl::OkStatus();
}

absl::Status Call::CheckStillAdmitted() const {
  ZIPPER_RETURN_IF_ERROR(node_.CheckServing());
  ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<const Caller> caller,
                          node_.authenticator.Authenticate(GetHeader(proto::kAuthorizationKey)));
  ZIPPER_RETURN_IF_ERROR(caller->CheckRole(method_.required_role));
  return caller->CheckTable(table_);
}

bool Call::IsForwarded() const { return context_.client_metadata().contains(kForwardedKey); }

std::shared_ptr<grpc::ClientContext> Call::MakeForwardingContext() const {
  std::shared_ptr<grpc::ClientContext> context = grpc::ClientContext::FromServerContext(context_);
  context->AddMetadata(kForwardedKey, GetCertificateName(context_));
  if (!caller_->name.empty()) {
    context->AddMetadata(proto::kAuthorizationKey,
                         std::string(GetHeader(proto::kAuthorizationKey)));
  }
  return context;
}

void Call::MarkAccepted() {
  ZIPPER_ASSERT(!accepted_);
  accepted_ = true;
  context_.AddInitialMetadata(proto::kAcceptedKey, "1");
}

std::string Call::GetAuthor() const {
  if (!caller_->name.empty()) return caller_->name;
  std::string certificate_name = GetCertificateName(context_);
  const std::string_view original_client_name = GetHeader(kForwardedKey);
  // Any client with a certificate can send kForwardedKey, so its own name is recorded too.
  return certificate_name.empty() || original_client_name.empty()
             ? certificate_name
             : ToPrintable(original_client_name) + " via " + certificate_name;
}

bool Call::IsCancelled() {
  const MutexLock lock(cancel_mutex_);
  return context_.IsCancelled();
}

absl::StatusOr<bool> Call::RunWithTimeout(absl::FunctionRef<bool()> operation,
                                          const storage::TableView* view) {
  std::function<absl::Status()> check;
  if (view != nullptr) {
    ZIPPER_RETURN_IF_ERROR(view->CheckNotAborted());
    check = [view] { return view->CheckNotAborted(); };
  } else if (acquired_limiter_ == &node_.watch_limiter) {
    check = [this] { return node_.CheckServing(); };
  }
  const ServerOptions& options = node_.options;
  node_.watchdog.Arm(context_, IsWrite() ? options.idle_timeout : options.stall_timeout,
                     std::move(check));
  const bool succeeded = operation();
  ZIPPER_RETURN_IF_ERROR(node_.watchdog.Disarm(context_));
  return succeeded;
}

grpc::Status Call::Finish(const absl::Status& status) {
  const double elapsed_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time_).count();
  node_.metrics.RecordCall(method_.metrics, status, elapsed_seconds);
  if (!status.ok() || method_.kind >= MethodKind::kMaintenance) {
    LogCompletion(status, elapsed_seconds);
  }
  if (!status.ok()) {
    for (const auto& [key, value] : proto::MakeErrorTrailers(status)) {
      context_.AddTrailingMetadata(key, value);
    }
  } else if (IsWrite() && !forwarded_to_leader_) {
    if (const absl::StatusOr<storage::TableView> view = store_reader().GetView(table_); view.ok()) {
      AddCommitTrailer({table_, view->table_id(), view->commit_number()});
    } else {
      AddCommitTrailer({.table = table_, .table_id = 0, .commit_number = 1});
    }
  }
  return proto::ToGrpcStatus(status.ok() ? status : AddFlagNames(status));
}

std::string_view Call::GetHeader(const char* key) const {
  return proto::FindMetadataValue(context_.client_metadata(), key);
}

absl::Time Call::ComputeDeadline(absl::Duration timeout) const {
  return std::min(absl::Now() + timeout, absl::FromChrono(context_.deadline()));
}

void Call::AddCommitTrailer(const proto::CommitToken& token) {
  context_.AddTrailingMetadata(proto::kCommitKey, token.Format());
}

void Call::LogCompletion(const absl::Status& status, double elapsed_seconds) {
  // The forwarding node retries the write or logs the failure.
  if (HasReason(status, Reason::kNotOwner) && IsForwarded()) return;
  const bool denied = absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status);
  const char* event = method_.kind == MethodKind::kLoad ? "load" : "call";
  if (denied) {
    // Unauthenticated clients can cause denials, so log at most one per second to protect the disk.
    const int64_t now = absl::ToUnixSeconds(absl::Now());
    if (node_.last_denial_log_time.exchange(now) == now) return;
    event = "denied";
  } else if (forwarded_to_leader_) {
    if (!absl::IsUnavailable(status)) return;  // The leader logs it.
    event = "forward";
  } else if (method_.kind < MethodKind::kMaintenance && !IsServerError(status) &&
             !HasReason(status, Reason::kIdle)) {
    return;
  }
  const Receipt receipt = receipt_.value_or(Receipt());
  const char* outcome = GetOutcomeLabel(status, receipt);
  std::vector<LogField> fields = {{"method", method_.metrics.method}, {"outcome", outcome}};
  if (!table_.empty()) fields.emplace_back("table", table_);
  if (const std::string author = caller_ ? GetAuthor() : ""; !author.empty()) {
    fields.emplace_back("author", author);
  }
  if (!status.ok()) fields.emplace_back("reason", proto::GetWireReason(status));
  if (denied) fields.emplace_back("peer", context_.peer());
  if (receipt_) {
    fields.insert(fields.end(), {{"load", Number(receipt.load)},
                                 {"rows", receipt.rows},
                                 {"inserted", receipt.inserted},
                                 {"changed", receipt.changed},
                                 {"deleted", receipt.deleted},
                                 {"unchanged", receipt.unchanged}});
  }
  fields.emplace_back("seconds", elapsed_seconds);
  const LogLevel level = IsServerError(status) ? LogLevel::kError : LogLevel::kWarning;
  Log(status.ok() ? LogLevel::kInfo : level, event, fields);
  if (event == std::string_view("load") && !table_.empty() &&
      !HasReason(store_reader().GetView(table_).status(), Reason::kUnknownTable)) {
    node_.metrics.RecordLoad(table_, outcome, receipt);
  }
}

absl::Status MakeClientCancelledError() {
  return MakeError(Reason::kCancelled, "the client canceled the call or disconnected");
}

absl::Status CheckReplySize(const google::protobuf::Message& reply) {
  const size_t bytes = reply.ByteSizeLong();
  if (bytes <= kMaxReplyBytes) return absl::OkStatus();
  return MakeError(Reason::kTooLarge, "one result row makes a response of ", bytes,
                   " bytes, exceeding the limit of ", kMaxReplyBytes, "; request fewer columns");
}

}  // namespace zipper::server
