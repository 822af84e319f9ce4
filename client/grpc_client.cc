// Implements the interfaces of client.h over gRPC.
#include <atomic>
#include <thread>

#include "client/client.h"
#include "client/connection.h"
#include "client/grpc_load_stream.h"
#include "model/error.h"
#include "proto/block_conversion.h"
#include "proto/message_conversion.h"
#include "proto/repeated_fields.h"
#include "zipper/v1/service.grpc.pb.h"

namespace zipper {
namespace {

using Stub = v1::ZipperService::Stub;
using Kind = Connection::CallKind;

template <typename Request>
Request MakeRequest(std::string_view table) {
  Request request;
  request.set_table(std::string(table));
  return request;
}

template <typename Request, typename Spec>
Request MakeRequest(std::string_view table, const Spec& spec) {
  auto request = MakeRequest<Request>(table);
  proto::ToProto(spec, request);
  return request;
}

template <typename Request>
Request MakeEraseRequest(std::string_view table, const EraseSpec& spec) {
  auto request = MakeRequest<Request>(table);
  request.set_dry_run(spec.dry_run);
  if (spec.keys.size() == 1 && !spec.dry_run) {
    proto::AppendToField(spec.keys.front(), request.mutable_key());
    return request;
  }
  for (const std::vector<std::string>& key : spec.keys) {
    proto::AppendToField(key, request.add_keys()->mutable_values());
  }
  return request;
}

// Returns a function that passes a response's block to `sink`. If `requires_filters`, it rejects a
// response without `supports_filters`.
template <typename Chunk>
auto MakeBlockHandler(const Sink<Chunk>& sink, bool requires_filters = false) {
  return [&sink, requires_filters](auto& response) -> absl::Status {
    if constexpr (requires { response.supports_filters(); }) {
      if (requires_filters && !response.supports_filters()) {
        return MakeOldServerError(
            "month-end counts, or filters other than equality with one value");
      }
    }
    static_cast<void>(requires_filters);
    ZIPPER_ASSIGN_OR_RETURN(Chunk chunk, proto::FromProto(*response.mutable_block()));
    return sink(chunk);
  };
}

// Calls `handler` for each response, until the stream ends or it returns an error.
template <typename Response, typename Handler>
absl::Status ReadResponses(grpc::internal::ReaderInterface<Response>& stream,
                           const Handler& handler) {
  for (Response response; stream.Read(&response);) ZIPPER_RETURN_IF_ERROR(handler(response));
  return absl::OkStatus();
}

// Returns whether release 0.1.0 would store different rows, because it ignores a field of `spec`.
// `grain` is that of the table.
bool IsExtendedSpec(const v1::LoadSpec& spec, Grain grain) {
  const auto has_type = [](const std::string& column) { return column.contains(':'); };
  const bool has_default_ends = spec.ends() == v1::ENDS_UNSPECIFIED ||
                                (spec.ends() == v1::ENDS_EXCLUSIVE && grain == Grain::kTimestamp);
  return !has_default_ends || spec.patch() || spec.correct() || spec.order_columns_size() > 1 ||
         std::ranges::any_of(spec.order_columns(), has_type);
}

// Returns whether release 0.1.0 would ignore a member of `alteration`.
bool IsExtendedAlteration(const Alteration& alteration) {
  return alteration.dry_run || !alteration.types.empty() || !alteration.policies.empty() ||
         !alteration.defaults.empty();
}

class GrpcClient final : public Client {
 public:
  explicit GrpcClient(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)), stub_(connection_->channel()) {}

  absl::StatusOr<TableInfo> Create(std::string_view table, const Schema& schema) override {
    auto request = MakeRequest<v1::CreateTableRequest>(table);
    proto::ToProto(schema, *request.mutable_schema());
    ZIPPER_ASSIGN_OR_RETURN(const auto response, CallUnaryWrite(&Stub::CreateTable, request));
    return proto::FromProto(response.table());
  }

  absl::StatusOr<TableInfo> Alter(std::string_view table, const Alteration& alteration) override {
    if (IsExtendedAlteration(alteration)) {
      ZIPPER_RETURN_IF_ERROR(
          CheckServerSupports(table, "a type, a policy, a default or a dry run in an alter"));
    }
    const auto request = MakeRequest<v1::AlterTableRequest>(table, alteration);
    ZIPPER_ASSIGN_OR_RETURN(const auto response, CallUnaryWrite(&Stub::AlterTable, request));
    return proto::FromProto(response.table());
  }

  absl::StatusOr<TableInfo> Rename(std::string_view table, const NewNameSpec& spec) override {
    return CallRenameOrClone(&Stub::RenameTable, table, spec);
  }

  absl::StatusOr<TableInfo> Clone(std::string_view table, const NewNameSpec& spec) override {
    return CallRenameOrClone(&Stub::CloneTable, table, spec);
  }

  absl::Status Drop(std::string_view table) override {
    return CallUnaryWrite(&Stub::DropTable, MakeRequest<v1::DropTableRequest>(table)).status();
  }

  absl::StatusOr<std::vector<TableInfo>> Tables() override {
    std::vector<TableInfo> tables;
    ZIPPER_RETURN_IF_ERROR(ForEachPage(
        "", &Stub::ListTables, v1::ListTablesRequest(), [&](const auto& page) -> absl::Status {
          for (const v1::Table& table : page.tables()) {
            ZIPPER_ASSIGN_OR_RETURN(tables.emplace_back(), proto::FromProto(table));
          }
          return absl::OkStatus();
        }));
    return tables;
  }

  absl::StatusOr<TableInfo> Describe(std::string_view table) override {
    const auto request = MakeRequest<v1::DescribeTableRequest>(table);
    ZIPPER_ASSIGN_OR_RETURN(const auto response, CallUnaryRead(&Stub::DescribeTable, request));
    return proto::FromProto(response.table());
  }

  absl::StatusOr<std::unique_ptr<LoadStream>> BeginLoad(std::string_view table,
                                                        const LoadSpec& spec) override {
    v1::LoadRequest request;
    *request.mutable_spec() = MakeRequest<v1::LoadSpec>(table, spec);
    auto stream = std::make_unique<GrpcLoadStream>(connection_);
    ZIPPER_RETURN_IF_ERROR(stream->Begin(stub_, request));
    // A spec that is not extended at day grain is not extended at any grain.
    if (stream->supports_extended_spec() || !IsExtendedSpec(request.spec(), Grain::kDay)) {
      return stream;
    }
    ZIPPER_ASSIGN_OR_RETURN(const TableInfo info, Describe(table));
    if (!IsExtendedSpec(request.spec(), info.schema.grain)) return stream;
    return MakeOldServerError("this load's ends, order, patches or corrections");
  }

  absl::StatusOr<Receipt> Undo(std::string_view table, const RepairSpec& spec) override {
    return CallUndoOrRedo(&Stub::Undo, table, spec);
  }

  absl::StatusOr<Receipt> Redo(std::string_view table, const RepairSpec& spec) override {
    return CallUndoOrRedo(&Stub::Redo, table, spec);
  }

  absl::StatusOr<std::vector<LedgerEntry>> ListLoads(std::string_view table,
                                                     LoadNumber first_load) override {
    auto request = MakeRequest<v1::ListLoadsRequest>(table);
    request.set_first_load(Number(first_load));
    return ListItems<LedgerEntry>(&Stub::ListLoads, request,
                                  [](const auto& page) -> auto& { return page.loads(); });
  }

  absl::StatusOr<std::vector<CommitEvent>> ListCommits(std::string_view table,
                                                       uint64_t first_commit) override {
    auto request = MakeRequest<v1::ListCommitsRequest>(table);
    request.set_first_commit(first_commit);
    return ListItems<CommitEvent>(&Stub::ListCommits, request,
                                  [](const auto& page) -> auto& { return page.commits(); });
  }

  absl::StatusOr<PastCommit> ResolveSystemTime(std::string_view table,
                                               const SystemTime& system_time) override {
    auto request = MakeRequest<v1::DescribeTableRequest>(table);
    proto::SetSystemTime(system_time, request);
    ZIPPER_ASSIGN_OR_RETURN(const auto response, CallUnaryRead(&Stub::DescribeTable, request));
    if (response.table().table_id() == 0) return MakeOldServerError("a system time");
    return proto::FromProto(response.past_commit());
  }

  absl::Status Watch(std::string_view table, const std::optional<TablePosition>& since,
                     const std::stop_token& stop_token, const Sink<WatchUpdate>& sink) override {
    auto request = MakeRequest<v1::WatchRequest>(table);
    if (since) proto::ToProto(*since, *request.mutable_since());
    return RunServerStream(&Stub::Watch, request, stop_token, [&](v1::WatchResponse& response) {
      WatchUpdate update{.position = proto::FromProto(response.position())};
      if (response.has_event()) update.event = proto::FromProto(response.event());
      return sink(update);
    });
  }

  absl::Status ReportJob(std::string_view table, const JobReport& report) override {
    auto request = MakeRequest<v1::ReportJobRequest>(table);
    proto::ToProto(report, *request.mutable_report());
    return CallUnaryRead(&Stub::ReportJob, request).status();
  }

  absl::StatusOr<std::vector<JobReport>> ListJobs(std::string_view table) override {
    const auto request = MakeRequest<v1::ListJobsRequest>(table);
    ZIPPER_ASSIGN_OR_RETURN(const auto response, CallUnaryRead(&Stub::ListJobs, request));
    std::vector<JobReport> reports;
    for (const v1::JobReport& item : response.reports()) reports.push_back(proto::FromProto(item));
    return reports;
  }

  absl::Status AsOf(std::string_view table, const LookupSpec& spec,
                    const std::function<absl::StatusOr<bool>(KeyBlock&)>& next,
                    const Sink<VersionBlock>& sink) override {
    const auto fill_request = [&](v1::BatchAsOfRequest& request) -> absl::StatusOr<bool> {
      KeyBlock keys;
      ZIPPER_ASSIGN_OR_RETURN(const bool has_more, next(keys));
      if (has_more) proto::ToProto(keys, *request.mutable_keys());
      return has_more;
    };
    return RunBidiStream(&Stub::BatchAsOf, MakeRequest<v1::BatchAsOfRequest>(table, spec),
                         fill_request, sink);
  }

  absl::Status LookUpSurrogateKeys(std::string_view table, const Projection& projection,
                                   const SystemTime& system_time,
                                   const std::vector<SurrogateKey>& surrogate_keys,
                                   const Sink<VersionBlock>& sink) override {
    constexpr int kMaxKeysPerRequest = 1 << 16;
    auto first_request = MakeRequest<v1::BySurrogateKeyRequest>(table);
    proto::ToProto(projection, *first_request.mutable_projection());
    proto::SetSystemTime(system_time, first_request);
    auto next_key = surrogate_keys.begin();
    const auto fill_request = [&](v1::BySurrogateKeyRequest& request) -> absl::StatusOr<bool> {
      while (next_key != surrogate_keys.end() &&
             request.surrogate_keys_size() < kMaxKeysPerRequest) {
        request.add_surrogate_keys(Number(*next_key++));
      }
      return request.surrogate_keys_size() > 0;
    };
    return RunBidiStream(&Stub::BySurrogateKey, std::move(first_request), fill_request, sink);
  }

  absl::Status Scan(std::string_view table, const ScanSpec& spec,
                    const Sink<VersionBlock>& sink) override {
    return RunServerStream(&Stub::Scan, MakeRequest<v1::ScanRequest>(table, spec), {},
                           MakeBlockHandler(sink, !spec.selection.filters.empty()));
  }

  absl::Status ScanSince(std::string_view table, const TablePosition& since,
                         const Sink<TableInfo>& on_start, const Sink<VersionBlock>& sink) override {
    auto request = MakeRequest<v1::ScanSinceRequest>(table);
    proto::ToProto(since, *request.mutable_since());
    return RunServerStream(&Stub::ScanSince, request, {}, [&](v1::ScanSinceResponse& response) {
      if (!response.has_table()) return MakeBlockHandler(sink)(response);
      ZIPPER_ASSIGN_OR_RETURN(TableInfo info, proto::FromProto(response.table()));
      return on_start(info);
    });
  }

  absl::Status Count(std::string_view table, const CountSpec& spec,
                     const Sink<CountBlock>& sink) override {
    return RunServerStream(
        &Stub::Count, MakeRequest<v1::CountRequest>(table, spec), {},
        MakeBlockHandler(sink, !spec.selection.filters.empty() || spec.month_ends));
  }

  absl::Status Changes(std::string_view table, const ChangesSpec& spec,
                       const Sink<ChangeBlock>& sink) override {
    return RunServerStream(&Stub::Changes, MakeRequest<v1::ChangesRequest>(table, spec), {},
                           MakeBlockHandler(sink));
  }

  absl::StatusOr<VerifyReport> Verify(std::string_view table) override {
    const auto request = MakeRequest<v1::VerifyRequest>(table);
    ZIPPER_ASSIGN_OR_RETURN(const auto response, CallUnaryRead(&Stub::Verify, request));
    return proto::FromProto(response);
  }

  absl::StatusOr<RetentionResult> Prune(std::string_view table, const PruneSpec& spec) override {
    return CallRetentionMethod(&Stub::Prune, MakeRequest<v1::PruneRequest>(table, spec));
  }

  absl::StatusOr<RetentionResult> Unarchive(std::string_view table) override {
    return CallRetentionMethod(&Stub::Unarchive, MakeRequest<v1::UnarchiveRequest>(table));
  }

  absl::StatusOr<RetentionResult> EraseKeys(std::string_view table,
                                            const EraseSpec& spec) override {
    if (spec.kind == ErasureKind::kLift) {
      return CallRetentionMethod(&Stub::LiftErasure,
                                 MakeEraseRequest<v1::LiftErasureRequest>(table, spec));
    }
    auto request = MakeEraseRequest<v1::EraseRequest>(table, spec);
    request.set_permanent(spec.kind == ErasureKind::kPermanent);
    if (request.permanent() || request.key().empty()) {
      ZIPPER_RETURN_IF_ERROR(CheckServerSupports(table, "this erase's options"));
    }
    return CallRetentionMethod(&Stub::Erase, request);
  }

  absl::StatusOr<std::vector<Erasure>> ListErasures(std::string_view table) override {
    return ListItems<Erasure>(&Stub::ListErasures, MakeRequest<v1::ListErasuresRequest>(table),
                              [](const auto& page) -> auto& { return page.erasures(); });
  }

  absl::StatusOr<TableInfo> Compact(std::string_view table) override {
    const auto request = MakeRequest<v1::CompactRequest>(table);
    ZIPPER_ASSIGN_OR_RETURN(const auto response, CallUnaryRead(&Stub::Compact, request));
    return proto::FromProto(response.table());
  }

  absl::StatusOr<BackupResult> Backup() override {
    ZIPPER_ASSIGN_OR_RETURN(const auto response,
                            CallUnary(Kind::kRead, "", &Stub::Backup, v1::BackupRequest()));
    return proto::FromProto(response);
  }

 private:
  template <typename Request, typename Response>
  using UnaryMethod = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

  template <typename Request, typename Response>
  absl::StatusOr<Response> CallUnary(Kind kind, std::string_view table,
                                     UnaryMethod<Request, Response> method,
                                     const Request& request) {
    grpc::ClientContext context;
    ZIPPER_RETURN_IF_ERROR(connection_->PrepareCall(kind, table, request, context));
    Response response;
    const grpc::Status result = (stub_.*method)(&context, request, &response);
    ZIPPER_RETURN_IF_ERROR(connection_->FinishCall(kind, context, result));
    return response;
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> CallUnaryRead(UnaryMethod<Request, Response> method,
                                         const Request& request) {
    return CallUnary(Kind::kRead, request.table(), method, request);
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> CallUnaryWrite(UnaryMethod<Request, Response> method,
                                          const Request& request) {
    return CallUnary(Kind::kWrite, request.table(), method, request);
  }

  template <typename Request, typename Response>
  absl::StatusOr<Receipt> CallUndoOrRedo(UnaryMethod<Request, Response> method,
                                         std::string_view table, const RepairSpec& spec) {
    auto request = MakeRequest<Request>(table);
    proto::AppendToField(spec.loads, request.mutable_loads());
    request.set_dry_run(spec.dry_run);
    ZIPPER_ASSIGN_OR_RETURN(const Response response, CallUnaryWrite(method, request));
    return proto::FromProto(response.receipt());
  }

  template <typename Request, typename Response>
  absl::StatusOr<RetentionResult> CallRetentionMethod(UnaryMethod<Request, Response> method,
                                                      const Request& request) {
    ZIPPER_ASSIGN_OR_RETURN(const Response response, CallUnaryWrite(method, request));
    return proto::FromProto(response.result());
  }

  template <typename Request, typename Response>
  absl::StatusOr<TableInfo> CallRenameOrClone(UnaryMethod<Request, Response> method,
                                              std::string_view table, const NewNameSpec& spec) {
    auto request = MakeRequest<Request>(table);
    request.set_new_name(spec.new_name);
    request.set_dry_run(spec.dry_run);
    ZIPPER_ASSIGN_OR_RETURN(const Response response, CallUnaryWrite(method, request));
    return proto::FromProto(response.table());
  }

  template <typename Request, typename Response, typename Visitor>
  absl::Status ForEachPage(std::string_view table, UnaryMethod<Request, Response> method,
                           Request request, const Visitor& visit) {
    do {
      ZIPPER_ASSIGN_OR_RETURN(const Response page, CallUnary(Kind::kRead, table, method, request));
      ZIPPER_RETURN_IF_ERROR(visit(page));
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return absl::OkStatus();
  }

  // Returns the converted items of all pages.
  template <typename Item, typename Request, typename Response, typename GetItems>
  absl::StatusOr<std::vector<Item>> ListItems(UnaryMethod<Request, Response> method,
                                              const Request& request, const GetItems& get_items) {
    std::vector<Item> items;
    ZIPPER_RETURN_IF_ERROR(ForEachPage(request.table(), method, request, [&](const Response& page) {
      for (const auto& item : get_items(page)) items.push_back(proto::FromProto(item));
      return absl::OkStatus();
    }));
    return items;
  }

  // Fails if the server is of release 0.1.0, which ignores the request fields of `feature`.
  absl::Status CheckServerSupports(std::string_view table, std::string_view feature) {
    if (is_server_current_) return absl::OkStatus();
    ZIPPER_ASSIGN_OR_RETURN(const TableInfo info, Describe(table));
    if (info.table_id == 0) return MakeOldServerError(feature);
    is_server_current_ = true;
    return absl::OkStatus();
  }

  template <typename Request>
  absl::Status CheckSystemTimeIsSupported(const Request& request) {
    if constexpr (requires { request.has_system_time(); }) {
      if (request.has_system_time()) return CheckServerSupports(request.table(), "a system time");
    }
    return absl::OkStatus();
  }

  template <typename Method, typename Request, typename Handler>
  absl::Status RunServerStream(Method method, const Request& request,
                               const std::stop_token& stop_token, const Handler& handler) {
    ZIPPER_RETURN_IF_ERROR(CheckSystemTimeIsSupported(request));
    grpc::ClientContext context;
    ZIPPER_RETURN_IF_ERROR(
        connection_->PrepareCall(Kind::kRead, request.table(), request, context));
    const auto stream = (stub_.*method)(&context, request);
    const std::stop_callback cancel_on_stop(stop_token, [&] { context.TryCancel(); });
    absl::Status status = ReadResponses(*stream, handler);
    if (!status.ok()) context.TryCancel();
    status.Update(connection_->FinishCall(Kind::kRead, context, stream->Finish()));
    return status;
  }

  // Sends requests from a separate thread, so that the server receives the next request while it
  // processes the current one.
  template <typename Method, typename Request, typename FillRequest>
  absl::Status RunBidiStream(Method method, Request request, const FillRequest& fill_request,
                             const Sink<VersionBlock>& sink) {
    ZIPPER_RETURN_IF_ERROR(CheckSystemTimeIsSupported(request));
    // Start the call only after the first keys are ready: a slow source would otherwise exceed the
    // server's idle timeout.
    absl::StatusOr<bool> has_more = fill_request(request);
    if (!has_more.ok()) return has_more.status();
    grpc::ClientContext context;
    ZIPPER_RETURN_IF_ERROR(
        connection_->PrepareCall(Kind::kRead, request.table(), request, context));
    const auto stream = (stub_.*method)(&context);
    absl::Status send_status;
    std::thread sender([&] {
      while (stream->Write(request) && *has_more) {
        request.Clear();
        has_more = fill_request(request);
        send_status = has_more.ok() ? CheckRequestSize(request) : has_more.status();
        if (!send_status.ok() || !*has_more) break;
      }
      // Half-close after an error too, so that the keys already sent get their results.
      stream->WritesDone();
    });
    absl::Status status = ReadResponses(*stream, MakeBlockHandler(sink));
    if (!status.ok()) context.TryCancel();
    sender.join();
    status.Update(connection_->FinishCall(Kind::kRead, context, stream->Finish()));
    status.Update(send_status);
    return status;
  }

  const std::shared_ptr<Connection> connection_;
  Stub stub_;
  std::atomic<bool> is_server_current_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const ClientOptions& options) {
  ZIPPER_ASSIGN_OR_RETURN(std::shared_ptr<Connection> connection, Connection::Open(options));
  return std::make_unique<GrpcClient>(std::move(connection));
}

}  // namespace zipper
