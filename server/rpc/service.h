// The RPC handlers, which only translate between protobuf messages and the store. GetAsOf is
// asynchronous: see get_as_of.h.
#pragma once

#include "model/assert.h"
#include "server/rpc/call.h"
#include "server/rpc/cancellation_monitor.h"
#include "zipper/v1/service.grpc.pb.h"

namespace zipper::server {

class Service final
    : public v1::ZipperService::WithAsyncMethod_GetAsOf<v1::ZipperService::Service> {
 public:
  using Context = grpc::ServerContext;

  explicit Service(Node& node) : node_(node), methods_(MakeMethodInfoMap(node.metrics)) {}

  Node& node() const { return node_; }
  const MethodInfo& GetMethodInfo(std::string_view name) const {
    ZIPPER_ASSERT(methods_.contains(name));
    return methods_.find(name)->second;
  }

  // Defined in table_handlers.cc.
  grpc::Status CreateTable(Context* context, const v1::CreateTableRequest* request,
                           v1::CreateTableResponse* response) override;
  grpc::Status AlterTable(Context* context, const v1::AlterTableRequest* request,
                          v1::AlterTableResponse* response) override;
  grpc::Status RenameTable(Context* context, const v1::RenameTableRequest* request,
                           v1::RenameTableResponse* response) override;
  grpc::Status CloneTable(Context* context, const v1::CloneTableRequest* request,
                          v1::CloneTableResponse* response) override;
  grpc::Status DropTable(Context* context, const v1::DropTableRequest* request,
                         v1::DropTableResponse* response) override;
  grpc::Status Compact(Context* context, const v1::CompactRequest* request,
                       v1::CompactResponse* response) override;
  grpc::Status Backup(Context* context, const v1::BackupRequest* request,
                      v1::BackupResponse* response) override;

  // Defined in retention_handlers.cc.
  grpc::Status Prune(Context* context, const v1::PruneRequest* request,
                     v1::PruneResponse* response) override;
  grpc::Status Unarchive(Context* context, const v1::UnarchiveRequest* request,
                         v1::UnarchiveResponse* response) override;
  grpc::Status Erase(Context* context, const v1::EraseRequest* request,
                     v1::EraseResponse* response) override;
  grpc::Status LiftErasure(Context* context, const v1::LiftErasureRequest* request,
                           v1::LiftErasureResponse* response) override;

  // Defined in write_handlers.cc.
  grpc::Status ApplyDelta(Context* context, const v1::ApplyDeltaRequest* request,
                          v1::ApplyDeltaResponse* response) override;
  grpc::Status Load(Context* context, grpc::ServerReader<v1::LoadRequest>* reader,
                    v1::LoadResponse* response) override;
  grpc::Status Undo(Context* context, const v1::UndoRequest* request,
                    v1::UndoResponse* response) override;
  grpc::Status Redo(Context* context, const v1::RedoRequest* request,
                    v1::RedoResponse* response) override;

  // Defined in multipart_handlers.cc.
  grpc::Status BeginMultipartLoad(Context* context, const v1::BeginMultipartLoadRequest* request,
                                  v1::BeginMultipartLoadResponse* response) override;
  grpc::Status LoadPart(Context* context, grpc::ServerReader<v1::LoadPartRequest>* reader,
                        v1::LoadPartResponse* response) override;
  grpc::Status CommitMultipartLoad(Context* context, const v1::CommitMultipartLoadRequest* request,
                                   v1::CommitMultipartLoadResponse* response) override;
  grpc::Status AbortMultipartLoad(Context* context, const v1::AbortMultipartLoadRequest* request,
                                  v1::AbortMultipartLoadResponse* response) override;

  // Defined in read_handlers.cc.
  grpc::Status ListTables(Context* context, const v1::ListTablesRequest* request,
                          v1::ListTablesResponse* response) override;
  grpc::Status DescribeTable(Context* context, const v1::DescribeTableRequest* request,
                             v1::DescribeTableResponse* response) override;
  grpc::Status ListLoads(Context* context, const v1::ListLoadsRequest* request,
                         v1::ListLoadsResponse* response) override;
  grpc::Status ListCommits(Context* context, const v1::ListCommitsRequest* request,
                           v1::ListCommitsResponse* response) override;
  grpc::Status ListErasures(Context* context, const v1::ListErasuresRequest* request,
                            v1::ListErasuresResponse* response) override;
  grpc::Status History(Context* context, const v1::HistoryRequest* request,
                       v1::HistoryResponse* response) override;
  grpc::Status Verify(Context* context, const v1::VerifyRequest* request,
                      v1::VerifyResponse* response) override;
  grpc::Status BatchAsOf(
      Context* context,
      grpc::ServerReaderWriter<v1::BatchAsOfResponse, v1::BatchAsOfRequest>* stream) override;
  grpc::Status BySurrogateKey(Context* context,
                              grpc::ServerReaderWriter<v1::BySurrogateKeyResponse,
                                                       v1::BySurrogateKeyRequest>* stream) override;
  grpc::Status Scan(Context* context, const v1::ScanRequest* request,
                    grpc::ServerWriter<v1::ScanResponse>* stream) override;
  grpc::Status SplitKeys(Context* context, const v1::SplitKeysRequest* request,
                         v1::SplitKeysResponse* response) override;
  grpc::Status ScanSince(Context* context, const v1::ScanSinceRequest* request,
                         grpc::ServerWriter<v1::ScanSinceResponse>* stream) override;
  grpc::Status Count(Context* context, const v1::CountRequest* request,
                     grpc::ServerWriter<v1::CountResponse>* stream) override;
  grpc::Status Changes(Context* context, const v1::ChangesRequest* request,
                       grpc::ServerWriter<v1::ChangesResponse>* stream) override;

  // Defined in watch_handler.cc.
  grpc::Status Watch(Context* context, const v1::WatchRequest* request,
                     grpc::ServerWriter<v1::WatchResponse>* stream) override;

  // Defined in job_handlers.cc.
  grpc::Status ReportJob(Context* context, const v1::ReportJobRequest* request,
                         v1::ReportJobResponse* response) override;
  grpc::Status ListJobs(Context* context, const v1::ListJobsRequest* request,
                        v1::ListJobsResponse* response) override;

 private:
  // Runs `handler` if the call to `method_name` is admitted.
  grpc::Status RunCall(const char* method_name, Context* context,
                       absl::FunctionRef<absl::Status(Call&)> handler) {
    node_.watchdog.Disarm(*context).IgnoreError();
    Call call(node_, GetMethodInfo(method_name), *context);
    const CancellationMonitor::Registration registration(cancellation_monitor_, call);
    const absl::Status admission_status = call.Admit();
    grpc::Status status = call.Finish(admission_status.ok() ? handler(call) : admission_status);
    // gRPC blocks this thread until the client has received the reply.
    node_.watchdog.Arm(*context, node_.options.stall_timeout);
    return status;
  }

  // Runs `handler` on one view of the request's table.
  template <typename Request>
  grpc::Status RunRead(const char* method_name, Context* context, const Request& request,
                       absl::FunctionRef<absl::Status(Call&, const storage::TableView&)> handler);

  // Runs `handler` if this node leads the request's table, and otherwise calls `stub_method` on the
  // leader. Defined in run_write.h.
  template <typename StubMethod, typename Request, typename Response>
  grpc::Status RunWrite(const char* method_name, Context* context, StubMethod stub_method,
                        const Request& request, Response* response,
                        absl::FunctionRef<absl::Status(Call&)> handler);

  Node& node_;
  const MethodInfoMap methods_;
  CancellationMonitor cancellation_monitor_;
};

}  // namespace zipper::server
