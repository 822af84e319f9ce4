#include "server/server.h"

#include <csignal>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "model/atomic_file.h"
#include "model/limits.h"
#include "model/mutex.h"
#include "proto/channel.h"
#include "server/auth/tls.h"
#include "server/cluster/kafka_cluster.h"
#include "server/monitoring/http_server.h"
#include "server/monitoring/log.h"
#include "server/rpc/get_as_of.h"
#include "server/rpc/health.h"
#include "server/rpc/message_memory.h"
#include "server/rpc/service.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>

namespace zipper::server {
namespace {

constexpr int kLookupThreadCount = 256;
constexpr absl::Duration kTickInterval = absl::Milliseconds(100);
constexpr int kTicksPerTokenReload = 10;
constexpr absl::Duration kMaintenanceInterval = absl::Milliseconds(250);

// Blocks SIGTERM and SIGINT and receives them synchronously, because a signal handler cannot stop
// gRPC safely.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    std::signal(SIGPIPE, SIG_IGN);
  }

  // Returns true if a signal arrives within `max_wait`.
  bool WaitForSignal(absl::Duration max_wait) const {
    const timespec timeout = absl::ToTimespec(max_wait);
    return sigtimedwait(&signals_, nullptr, &timeout) > 0;
  }

 private:
  sigset_t signals_{};
};

// Applies --stall-timeout to every synchronous call. Zipper's own handlers disarm it while they
// run. Reflection streams occupy a thread, have no other timeout and require no credential.
class StallTimeoutCallbacks final : public grpc::Server::GlobalCallbacks {
 public:
  explicit StallTimeoutCallbacks(Node& node) : node_(node) {}

  void PreSynchronousRequest(grpc::ServerContext* context) override {
    node_.watchdog.Arm(*context, node_.options.stall_timeout);
  }
  void PostSynchronousRequest(grpc::ServerContext* context) override {
    node_.watchdog.Disarm(*context).IgnoreError();
  }

 private:
  Node& node_;
};

void ConfigureServerBuilder(const ServerOptions& options, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(
      static_cast<int>(options.max_loads + options.max_scans) + kLookupThreadCount +
      Node::kMaxTableWatchers + HealthService::kMaxWatchers));
  // Otherwise a second server on the same port would receive half of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, 32 << 10);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 1024);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, GetStreamWindowBytes(options));
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, GetStreamWindowBytes(options));
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000);
  // Canceling a call does not interrupt a write to a full socket. With keepalive on, gRPC also
  // makes the kernel close a connection that accepts no data for the keepalive timeout.
  const absl::Duration timeout = std::min(options.stall_timeout, absl::Hours(24));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 300'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS,
                             static_cast<int>(absl::ToInt64Milliseconds(2 * timeout)));
}

std::string SubstituteBoundPort(const std::string& address, int port) {
  if (!address.ends_with(":0")) return address;
  return absl::StrCat(address.substr(0, address.size() - 1), port);
}

absl::Status CheckClusterAddresses(const ServerOptions& options) {
  const cluster::Options& cluster = options.cluster;
  if (cluster.brokers.empty()) return absl::OkStatus();
  for (const absl::string_view broker : absl::StrSplit(cluster.brokers, ',')) {
    if (cluster.uses_tls() || options.insecure || proto::IsLoopback(ToStd(broker))) continue;
    return MakeError(Reason::kBadRequest, "--kafka ", broker,
                     " is not a loopback address; pass --kafka-tls or --insecure");
  }
  const std::string& address =
      cluster.advertised_address.empty() ? options.listen : cluster.advertised_address;
  if (address.starts_with("0.0.0.0:") || address.starts_with("[::]:") || !address.contains(':')) {
    return MakeError(Reason::kBadRequest, "other nodes cannot connect to this node at ", address,
                     "; pass --advertise HOST:PORT");
  }
  return absl::OkStatus();
}

absl::Status WriteAddressFile(const std::string& path, const std::string& text) {
  if (path.empty()) return absl::OkStatus();
  if (WriteFileAtomically(PosixFileOperations(), path, text).ok()) return absl::OkStatus();
  return MakeError(Reason::kBadRequest, "--address-file: cannot write ", path);
}

// Enforces timeouts, reloads tokens and tracks readiness until a stop signal arrives. Must not
// block on disk I/O for long.
void RunMainLoop(Node& node, HealthService& health, const StopSignals& signals) {
  std::optional<bool> was_ready;
  int tick = 0;
  do {
    node.watchdog.CancelExpiredCalls();
    node.peers.CancelWritesToFormerLeaders(node.cluster);
    if (++tick % kTicksPerTokenReload == 0) node.authenticator.Reload();
    const absl::Status ready = node.CheckReady();
    if (ready.ok() == was_ready) continue;
    health.SetServing(ready.ok());
    if (ready.ok()) {
      Log(LogLevel::kInfo, "ready");
    } else {
      Log(LogLevel::kWarning, "not_ready", {{"reason", ReasonOf(ready)}});
    }
    was_ready = ready.ok();
  } while (!signals.WaitForSignal(kTickInterval));
}

// Logs each quarantined table that is not in `logged_tables`. Returns all quarantined tables.
std::set<std::string> LogQuarantinedTables(const storage::StoreReader& store,
                                           const std::set<std::string>& logged_tables) {
  std::set<std::string> quarantined_tables;
  for (const std::string& table : store.ListTables()) {
    const absl::Status status = store.GetView(table).status();
    if (!HasReason(status, Reason::kDamaged)) continue;
    quarantined_tables.insert(table);
    if (logged_tables.contains(table)) continue;
    Log(LogLevel::kError, "table_quarantined",
        {{"table", table}, {"message", ToStd(status.message())}});
  }
  return quarantined_tables;
}

void RunMaintenanceLoop(const std::stop_token& stop, storage::Store& store) {
  std::set<std::string> quarantined_tables = LogQuarantinedTables(store, {});
  while (SleepUnlessStopped(stop, kMaintenanceInterval)) {
    store.RunMaintenance(stop);
    quarantined_tables = LogQuarantinedTables(store, quarantined_tables);
  }
}

// Has its own thread, so that a long compaction does not keep erased rows in the staging directory.
void RunMultipartExpiryLoop(const std::stop_token& stop, Node& node) {
  while (SleepUnlessStopped(stop, kMaintenanceInterval)) {
    node.multipart_loads.DiscardInvalidLoads(node.cluster);
  }
  node.multipart_loads.Clear();
}

// Waits for active calls to finish, until --stop-timeout or a second signal. Server::Shutdown's own
// wait would include idle clients, which are slow to disconnect.
void DrainCalls(Node& node, const StopSignals& signals) {
  Log(LogLevel::kInfo, "stopping", {{"calls", node.active_call_count.load()}});
  const absl::Time deadline = absl::Now() + node.options.stop_timeout;
  while (node.active_call_count > 0 && absl::Now() < deadline &&
         !signals.WaitForSignal(absl::Milliseconds(10))) {
    node.watchdog.CancelExpiredCalls();
    if (node.load_limiter.active_count() == 0) node.cluster.ResignLeadership();
  }
}

absl::Status ServeGrpc(Node& node, storage::Store& store,
                       const std::shared_ptr<grpc::ServerCredentials>& credentials,
                       const std::string& metrics_address, const StopSignals& signals) {
  const ServerOptions& options = node.options;
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::Server::SetGlobalCallbacks(new StallTimeoutCallbacks(node));  // Takes ownership.
  Service service(node);
  HealthService health(node.watchdog);
  grpc::ServerBuilder builder;
  ConfigureServerBuilder(options, builder);
  int port = 0;
  builder.AddListeningPort(options.listen, credentials, &port);
  builder.RegisterService(&service);
  builder.RegisterService(&health);
  GetAsOfPoller get_as_of_poller(service, builder);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) {
    return MakeError(Reason::kUnavailable, "cannot listen on ", options.listen,
                     "; if the port is in use, set --listen to another address");
  }
  get_as_of_poller.Start();
  const absl::Cleanup shut_down = [&] {
    server->Shutdown(absl::ToChronoTime(absl::Now() + kTickInterval));
    get_as_of_poller.Join();
  };

  const std::string address = SubstituteBoundPort(options.listen, port);
  node.store_reader = &store;
  node.store_maintenance = &store;
  ZIPPER_ASSIGN_OR_RETURN(node.store_writer, node.cluster.Start(store, address));
  node.phase = Node::Phase::kServing;
  health.SetServing(node.CheckReady().ok());
  Log(LogLevel::kInfo, "listening",
      {{"address", address},
       {"metrics", metrics_address},
       {"version", ZIPPER_VERSION},
       {"memory", options.store.memory_bytes},
       {"tables", store.ListTables().size()}});
  ZIPPER_RETURN_IF_ERROR(
      WriteAddressFile(options.address_file, absl::StrCat(address, "\n", metrics_address, "\n")));
  RunMainLoop(node, health, signals);
  node.phase = Node::Phase::kStopping;
  health.SetServing(false);
  DrainCalls(node, signals);
  return absl::OkStatus();
}

}  // namespace

absl::Status RunServer(ServerOptions options) {
  const StopSignals signals;
  ZIPPER_ASSIGN_OR_RETURN(const auto credentials, MakeServerCredentials(options));
  ZIPPER_RETURN_IF_ERROR(CheckClusterAddresses(options));
  ZIPPER_ASSIGN_OR_RETURN(const auto authenticator, TokenAuthenticator::Open(options.token_file));
  ZIPPER_ASSIGN_OR_RETURN(const auto cluster,
                          cluster::MakeCluster(options.cluster, options.store.data_dir));
  options.store.commit_log = cluster->commit_log();
  if (options.store.commit_log != nullptr) {
    options.store.archive_deletion_delay = absl::ToChronoMilliseconds(options.cluster.purge_delay);
  }
  Node node{.options = options, .cluster = *cluster, .authenticator = *authenticator};
  std::unique_ptr<storage::Store> store;
  const absl::Cleanup stop_cluster = [&] { cluster->Stop(); };

  // Started first, so that /livez responds during store recovery, which can be slow.
  HttpServer http_server([&node] { return node.ScrapeMetrics(); },
                         [&node] { return node.CheckReady(); });
  std::string metrics_address = options.metrics_listen;
  if (metrics_address != "off") {
    ZIPPER_ASSIGN_OR_RETURN(metrics_address, http_server.Start(options.metrics_listen));
  }
  ZIPPER_ASSIGN_OR_RETURN(store, storage::Store::Open(options.store));
  const std::jthread maintenance_thread(RunMaintenanceLoop, std::ref(*store));
  const std::jthread multipart_expiry_thread(RunMultipartExpiryLoop, std::ref(node));
  return ServeGrpc(node, *store, credentials, metrics_address, signals);
}

}  // namespace zipper::server
