// Handlers of the read RPCs, except GetAsOf and Watch.
#include "absl/strings/numbers.h"
#include "model/limits.h"
#include "model/utf8.h"
#include "proto/block_conversion.h"
#include "proto/json_rows.h"
#include "proto/message_conversion.h"
#include "proto/repeated_fields.h"
#include "server/rpc/past_commit.h"
#include "server/rpc/service.h"

namespace zipper::server {
namespace {

using storage::TableView;

constexpr uint32_t kDefaultPageSize = 1000;
constexpr uint32_t kMaxPageSize = 10'000;

// Collects one page of results: at most page_size() items and, beyond the first item, at most half
// of kMaxReplyBytes.
template <typename Item>
class ResultPageBuilder {
 public:
  ResultPageBuilder(uint32_t page_size, google::protobuf::RepeatedPtrField<Item>* items)
      : page_size_(page_size == 0 ? kDefaultPageSize : std::min(page_size, kMaxPageSize)),
        items_(*items) {}

  uint32_t page_size() const { return page_size_; }

  // Returns false if the page is full and `item` belongs on the next page.
  bool TryAdd(Item&& item) {
    bytes_ += item.ByteSizeLong();
    if (std::cmp_equal(items_.size(), page_size_)) return false;
    if (!items_.empty() && bytes_ > kMaxReplyBytes / 2) return false;
    items_.Add(std::move(item));
    return true;
  }

 private:
  const uint32_t page_size_;
  google::protobuf::RepeatedPtrField<Item>& items_;
  size_t bytes_ = 0;
};

absl::Status MakePageTokenError() {
  return MakeError(Reason::kBadRequest,
                   "invalid page_token; pass the next_page_token of the previous response");
}

// Opens the call's table at `position`, or at `system_time` if that is earlier.
absl::StatusOr<TableView> OpenViewAtPosition(Call& call, const TablePosition& position,
                                             const SystemTime& system_time) {
  if (position.commit == 0 || position.table_id == 0) {
    return MakeError(Reason::kBadRequest, "`position` needs a `commit` and a `table_id`");
  }
  // The position may be from a node that is ahead of this one.
  ZIPPER_RETURN_IF_ERROR(call.WaitForLatestCommit());
  ZIPPER_ASSIGN_OR_RETURN(const TableView view, call.OpenView());
  // These are the commits that change what a read at an earlier commit returns.
  ZIPPER_RETURN_IF_ERROR(view.CheckUnchangedSince(
      position,
      {CommitKind::kAlter, CommitKind::kErase, CommitKind::kPrune, CommitKind::kUnarchive}));
  const SystemTime position_time{.commit = position.commit};
  ZIPPER_ASSIGN_OR_RETURN(TableView past_view,
                          view.AtSystemTime(system_time.empty() ? position_time : system_time));
  // A `known_at` in the future would name another commit after each write.
  if (past_view.past_commit().value_or(PastCommit()).commit <= position.commit) return past_view;
  return view.AtSystemTime(position_time);
}

// Opens the table of `request`, at its system time or its position if it has one.
template <typename Request>
absl::StatusOr<TableView> OpenView(Call& call, const Request& request) {
  ZIPPER_RETURN_IF_ERROR(call.SetTable(request.table()));
  ZIPPER_RETURN_IF_ERROR(call.WaitForRequiredCommits(/*wait=*/true));
  if constexpr (requires { request.position(); }) {
    if (request.has_position()) {
      return OpenViewAtPosition(call, proto::FromProto(request.position()),
                                proto::FromProto(request.system_time()));
    }
  }
  if constexpr (requires { request.system_time(); }) {
    return call.OpenViewAt(proto::FromProto(request.system_time()));
  } else {
    return call.OpenView();
  }
}

template <typename Request>
absl::StatusOr<TableView> OpenLatestView(Call& call, const Request& request) {
  ZIPPER_RETURN_IF_ERROR(call.SetTable(request.table()));
  ZIPPER_RETURN_IF_ERROR(call.WaitForLatestCommit());
  return OpenView(call, request);
}

// Returns the number in the request's page token, or `first_number` if it has none.
template <typename Request>
absl::StatusOr<uint64_t> ParsePageToken(const Request& request, uint64_t first_number) {
  if (request.page_token().empty() || absl::SimpleAtoi(request.page_token(), &first_number)) {
    return first_number;
  }
  return MakePageTokenError();
}

template <typename Response>
absl::Status WriteResponse(Call& call, const TableView& view, const Response& response,
                           grpc::internal::WriterInterface<Response>& stream) {
  ZIPPER_RETURN_IF_ERROR(CheckReplySize(response));
  ZIPPER_ASSIGN_OR_RETURN(const bool sent,
                          call.RunWithTimeout([&] { return stream.Write(response); }, &view));
  return sent ? absl::OkStatus() : MakeClientCancelledError();
}

// Returns a sink that writes each block to `stream`. The blocks' columns are `columns`.
template <typename BlockType, typename Response>
absl::StatusOr<Sink<BlockType>> MakeStreamSink(
    Call& call, const TableView& view, const absl::StatusOr<std::vector<ColumnDef>>& columns,
    grpc::internal::WriterInterface<Response>& stream) {
  if (!columns.ok()) return AddErrorContext("table " + call.table(), columns.status());
  proto::BlockMetadata metadata{view.calendar(), *columns, view.schema().key};
  return [&call, &view, &stream, metadata = std::move(metadata)](BlockType& block) -> absl::Status {
    Response response;
    proto::ToProto(block, metadata, *response.mutable_block());
    if constexpr (requires { response.supports_filters(); }) response.set_supports_filters(true);
    if constexpr (requires { response.past_commit(); }) SetPastCommit(view, response);
    return WriteResponse(call, view, response, stream);
  };
}

// Reads the next `request`. `view` is the call's view, or null. Returns false at the end of the
// stream.
template <typename Stream, typename Request>
absl::StatusOr<bool> ReadRequest(Call& call, const TableView* view, Stream& stream,
                                 Request& request) {
  // gRPC also reports a malformed message as the end of the stream. Only parsing overwrites
  // `request`, so a sentinel distinguishes the two.
  constexpr char kSentinel[] = "\xFF";
  request.set_table(kSentinel);
  ZIPPER_ASSIGN_OR_RETURN(const bool received,
                          call.RunWithTimeout([&] { return stream.Read(&request); }, view));
  if (received) return true;
  if (request.table() != kSentinel) {
    return MakeError(
        Reason::kBadRequest,
        "a request message is malformed, or contains a string that is not valid UTF-8");
  }
  if (call.IsCancelled()) return MakeClientCancelledError();
  return false;
}

// Serves a stream of lookups from one view. Calls `handler` with the view, the first request, a
// sink for results, and a function that visits every request.
template <typename Response, typename Request, typename Handler>
absl::Status RunBidiStream(Call& call, grpc::ServerReaderWriter<Response, Request>& stream,
                           const Handler& handler) {
  Request first_request;
  ZIPPER_ASSIGN_OR_RETURN(bool has_request, ReadRequest(call, nullptr, stream, first_request));
  if (!has_request) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(const TableView view, OpenView(call, first_request));
  const auto columns =
      GetProjectedColumns(view.schema(), proto::FromProto(first_request.projection()));
  ZIPPER_ASSIGN_OR_RETURN(const auto sink,
                          MakeStreamSink<VersionBlock>(call, view, columns, stream));
  return handler(view, first_request, sink, [&](const auto& visit) -> absl::Status {
    Request next_request;
    for (Request* request = &first_request; has_request; request = &next_request) {
      ZIPPER_RETURN_IF_ERROR(visit(*request));
      ZIPPER_ASSIGN_OR_RETURN(has_request, ReadRequest(call, &view, stream, next_request));
    }
    return absl::OkStatus();
  });
}

absl::Status FillHistory(const TableView& view, const v1::HistoryRequest& request,
                         v1::HistoryResponse& response) {
  SetPastCommit(view, response);
  ResultPageBuilder page(request.page_size(), response.mutable_versions());
  // The page token is the start time of the page's first version.
  const std::string& token = request.page_token();
  const absl::StatusOr<Time> page_start =
      token.empty() ? Time::Beginning() : view.calendar().Parse(token);
  if (!page_start.ok()) return MakePageTokenError();
  ScanSpec spec{.projection = proto::GetProjection(request),
                .from = request.from_time(),
                .to = request.to_time(),
                .limit = page.page_size() + 1,
                .resume_at = *page_start};
  ZIPPER_ASSIGN_OR_RETURN(spec.selection.key_prefix,
                          proto::ParseJsonKey(request.key(), view.schema()));
  ZIPPER_ASSIGN_OR_RETURN(const auto columns, GetProjectedColumns(view.schema(), spec.projection));
  if (request.describe_columns()) proto::ToProto(columns, *response.mutable_columns());
  const absl::Status scan_status = view.Scan(spec, [&](VersionBlock& block) {
    for (size_t row = 0; row < block.size(); ++row) {
      v1::Version version;
      proto::ToJsonVersion(block, row, columns, view.calendar(), version);
      if (page.TryAdd(std::move(version))) continue;
      response.set_next_page_token(view.calendar().Format(block.starts[row]));
      return absl::CancelledError("the page is full");
    }
    return absl::OkStatus();
  });
  if (response.next_page_token().empty()) ZIPPER_RETURN_IF_ERROR(scan_status);
  return CheckReplySize(response);
}

}  // namespace

template <typename Request>
grpc::Status Service::RunRead(const char* method_name, Context* context, const Request& request,
                              absl::FunctionRef<absl::Status(Call&, const TableView&)> handler) {
  return RunCall(method_name, context, [&](Call& call) {
    ZIPPER_ASSIGN_OR_RETURN(const TableView view, OpenView(call, request));
    return handler(call, view);
  });
}

grpc::Status Service::ListTables(Context* context, const v1::ListTablesRequest* request,
                                 v1::ListTablesResponse* response) {
  return RunCall(__func__, context, [&](Call& call) {
    ZIPPER_RETURN_IF_ERROR(call.WaitForLatestCommit());
    ZIPPER_RETURN_IF_ERROR(call.WaitForRequiredCommits(/*wait=*/true));
    ResultPageBuilder page(request->page_size(), response->mutable_tables());
    for (const std::string& name : call.store_reader().ListTables()) {
      if (name < request->page_token() || !call.caller().CanAccessTable(name)) continue;
      const absl::StatusOr<TableView> view = call.store_reader().GetView(name);
      if (HasReason(view.status(), Reason::kUnknownTable)) continue;  // Dropped concurrently.
      v1::Table table;
      if (HasReason(view.status(), Reason::kDamaged)) {
        table.set_name(name);
        const std::string message(view.status().message());
        table.set_quarantine_error(IsUtf8(message) ? message : ToPrintable(message));
      } else {
        ZIPPER_RETURN_IF_ERROR(view.status());
        proto::ToProto(view->GetInfo(), view->calendar(), table);
      }
      if (page.TryAdd(std::move(table))) continue;
      response->set_next_page_token(name);
      break;
    }
    return CheckReplySize(*response);
  });
}

grpc::Status Service::DescribeTable(Context* context, const v1::DescribeTableRequest* request,
                                    v1::DescribeTableResponse* response) {
  return RunCall(__func__, context, [&](Call& call) {
    ZIPPER_ASSIGN_OR_RETURN(const TableView view, OpenLatestView(call, *request));
    proto::ToProto(view.GetInfo(), view.calendar(), *response->mutable_table());
    SetPastCommit(view, *response);
    return CheckReplySize(*response);
  });
}

grpc::Status Service::ListLoads(Context* context, const v1::ListLoadsRequest* request,
                                v1::ListLoadsResponse* response) {
  return RunRead(__func__, context, *request, [&](Call&, const TableView& view) {
    ZIPPER_ASSIGN_OR_RETURN(const uint64_t first_load_number,
                            ParsePageToken(*request, request->first_load()));
    ResultPageBuilder page(request->page_size(), response->mutable_loads());
    ZIPPER_ASSIGN_OR_RETURN(const auto entries,
                            view.ListLoads(LoadNumber{first_load_number}, page.page_size() + 1));
    for (const LedgerEntry& entry : entries) {
      v1::LedgerEntry item;
      proto::ToProto(entry, view.calendar(), item);
      if (page.TryAdd(std::move(item))) continue;
      response->set_next_page_token(absl::StrCat(Number(entry.receipt.load)));
      break;
    }
    return CheckReplySize(*response);
  });
}

grpc::Status Service::ListCommits(Context* context, const v1::ListCommitsRequest* request,
                                  v1::ListCommitsResponse* response) {
  return RunRead(__func__, context, *request, [&](Call&, const TableView& view) {
    ZIPPER_ASSIGN_OR_RETURN(const uint64_t first_commit,
                            ParsePageToken(*request, request->first_commit()));
    ResultPageBuilder page(request->page_size(), response->mutable_commits());
    ZIPPER_ASSIGN_OR_RETURN(const auto events,
                            view.ListCommits(first_commit, page.page_size() + 1));
    for (const CommitEvent& event : events) {
      v1::CommitEvent item;
      proto::ToProto(event, item);
      if (page.TryAdd(std::move(item))) continue;
      response->set_next_page_token(absl::StrCat(event.commit));
      break;
    }
    return CheckReplySize(*response);
  });
}

grpc::Status Service::ListErasures(Context* context, const v1::ListErasuresRequest* request,
                                   v1::ListErasuresResponse* response) {
  return RunRead(__func__, context, *request, [&](Call&, const TableView& view) {
    ZIPPER_ASSIGN_OR_RETURN(const uint64_t offset, ParsePageToken(*request, 0));
    ResultPageBuilder page(request->page_size(), response->mutable_erasures());
    ZIPPER_ASSIGN_OR_RETURN(const auto erasures, view.ListErasures(offset, page.page_size() + 1));
    for (const Erasure& erasure : erasures) {
      v1::Erasure item;
      proto::ToProto(erasure, item);
      if (page.TryAdd(std::move(item))) continue;
      response->set_next_page_token(absl::StrCat(offset + response->erasures_size()));
      break;
    }
    return CheckReplySize(*response);
  });
}

grpc::Status Service::History(Context* context, const v1::HistoryRequest* request,
                              v1::HistoryResponse* response) {
  return RunRead(__func__, context, *request, [&](Call&, const TableView& view) {
    return FillHistory(view, *request, *response);
  });
}

grpc::Status Service::Verify(Context* context, const v1::VerifyRequest* request,
                             v1::VerifyResponse* response) {
  return RunCall(__func__, context, [&](Call& call) {
    ZIPPER_ASSIGN_OR_RETURN(const TableView view, OpenLatestView(call, *request));
    ZIPPER_ASSIGN_OR_RETURN(const VerifyReport report, view.Verify());
    proto::ToProto(report, *response);
    return CheckReplySize(*response);
  });
}

grpc::Status Service::BatchAsOf(
    Context* context,
    grpc::ServerReaderWriter<v1::BatchAsOfResponse, v1::BatchAsOfRequest>* stream) {
  const auto handler = [](const TableView& view, const auto& first_request, const auto& sink,
                          const auto& for_each_request) {
    ZIPPER_ASSIGN_OR_RETURN(const auto lookups,
                            view.BeginLookups(proto::FromProto(first_request), sink));
    ZIPPER_RETURN_IF_ERROR(for_each_request([&](v1::BatchAsOfRequest& request) {
      if (!request.has_keys()) return absl::OkStatus();
      ZIPPER_ASSIGN_OR_RETURN(const KeyBlock keys, proto::FromProto(*request.mutable_keys()));
      return lookups->Add(keys);
    }));
    return lookups->Flush();
  };
  return RunCall(__func__, context,
                 [&](Call& call) { return RunBidiStream(call, *stream, handler); });
}

grpc::Status Service::BySurrogateKey(
    Context* context,
    grpc::ServerReaderWriter<v1::BySurrogateKeyResponse, v1::BySurrogateKeyRequest>* stream) {
  const auto handler = [](const TableView& view, const auto& first_request, const auto& sink,
                          const auto& for_each_request) {
    return for_each_request([&](const v1::BySurrogateKeyRequest& request) {
      return view.LookUpSurrogateKeys(proto::FromProto(first_request.projection()),
                                      proto::ToVector<SurrogateKey>(request.surrogate_keys()),
                                      sink);
    });
  };
  return RunCall(__func__, context,
                 [&](Call& call) { return RunBidiStream(call, *stream, handler); });
}

grpc::Status Service::Scan(Context* context, const v1::ScanRequest* request,
                           grpc::ServerWriter<v1::ScanResponse>* stream) {
  return RunRead(__func__, context, *request, [&](Call& call, const TableView& view) {
    const ScanSpec spec = proto::FromProto(*request);
    const auto columns = GetProjectedColumns(view.schema(), spec.projection);
    ZIPPER_ASSIGN_OR_RETURN(const auto sink,
                            MakeStreamSink<VersionBlock>(call, view, columns, *stream));
    return view.Scan(spec, sink);
  });
}

grpc::Status Service::SplitKeys(Context* context, const v1::SplitKeysRequest* request,
                                v1::SplitKeysResponse* response) {
  return RunCall(__func__, context, [&](Call& call) -> absl::Status {
    ZIPPER_ASSIGN_OR_RETURN(const TableView view, OpenLatestView(call, *request));
    // Halves the number of ranges until their keys fit in a response.
    for (uint32_t max_ranges = request->max_ranges();; max_ranges /= 2) {
      ZIPPER_ASSIGN_OR_RETURN(const auto boundaries,
                              view.SplitKeys(proto::FromProto(request->selection()), max_ranges,
                                             request->min_range_bytes()));
      response->Clear();
      for (const std::vector<std::string>& key : boundaries) {
        proto::AppendToField(key, response->add_boundaries()->mutable_values());
      }
      if (CheckReplySize(*response).ok()) return absl::OkStatus();
    }
  });
}

grpc::Status Service::ScanSince(Context* context, const v1::ScanSinceRequest* request,
                                grpc::ServerWriter<v1::ScanSinceResponse>* stream) {
  return RunCall(__func__, context, [&](Call& call) {
    // The position may be from a node that is ahead of this one.
    ZIPPER_ASSIGN_OR_RETURN(const TableView view, OpenLatestView(call, *request));
    const auto columns = GetProjectedColumns(view.schema(), {});
    ZIPPER_ASSIGN_OR_RETURN(const auto sink,
                            MakeStreamSink<VersionBlock>(call, view, columns, *stream));
    const auto send_table = [&](const TableInfo& info) {
      v1::ScanSinceResponse response;
      proto::ToProto(info, view.calendar(), *response.mutable_table());
      return WriteResponse(call, view, response, *stream);
    };
    return view.ScanSince(proto::FromProto(request->since()), send_table, sink);
  });
}

grpc::Status Service::Count(Context* context, const v1::CountRequest* request,
                            grpc::ServerWriter<v1::CountResponse>* stream) {
  return RunRead(__func__, context, *request, [&](Call& call, const TableView& view) {
    const CountSpec spec = proto::FromProto(*request);
    const auto columns = GetProjectedColumns(view.schema(), {.columns = spec.by});
    ZIPPER_ASSIGN_OR_RETURN(const auto sink,
                            MakeStreamSink<CountBlock>(call, view, columns, *stream));
    return view.Count(spec, sink);
  });
}

grpc::Status Service::Changes(Context* context, const v1::ChangesRequest* request,
                              grpc::ServerWriter<v1::ChangesResponse>* stream) {
  return RunRead(__func__, context, *request, [&](Call& call, const TableView& view) {
    const ChangesSpec spec = proto::FromProto(*request);
    if (spec.load != LoadNumber{} && view.past_commit()) {
      return MakeError(Reason::kBadRequest,
                       "a load's changes are those of its commit, so they take no system time");
    }
    const auto columns = GetChangeColumns(view.schema(), spec);
    ZIPPER_ASSIGN_OR_RETURN(const auto sink,
                            MakeStreamSink<ChangeBlock>(call, view, columns, *stream));
    return view.ScanChanges(spec, sink);
  });
}

}  // namespace zipper::server
