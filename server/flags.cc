#include "server/flags.h"

#include <unistd.h>

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "server/monitoring/memory.h"

#include <CLI/CLI.hpp>

namespace zipper::server {
namespace {

constexpr char kHelpFooter[] =
    R"(Every flag can also be set by an environment variable (ZIPPERD_DATA_DIR) or in the config
file (data-dir = "/srv/zipper"). Flags override the environment, which overrides the file.

Examples:
  zipperd --data-dir data
  zipperd --data-dir data --listen 0.0.0.0:50051 --tls-cert tls.crt --tls-key tls.key --token-file tokens
  zipperd restore --backup-dir backups --data-dir empty
  zipperd restore --backup-dir backups --data-dir data --table users)";

// Returns an error message, or "" if `address` is HOST:PORT. gRPC would default a missing port to
// 443.
std::string ValidateAddress(const std::string& address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  const bool valid = colon != std::string::npos && colon > 0 &&
                     absl::SimpleAtoi(address.substr(colon + 1), &port) && port <= 65535;
  return valid ? "" : "expected HOST:PORT, such as 127.0.0.1:50051 or [::1]:50051";
}

// Declares flags under one heading of the help.
class FlagGroup {
 public:
  FlagGroup(CLI::App& app, const char* heading) : app_(app) {
    app.option_defaults()->group(heading);
  }

  template <typename T>
  CLI::Option* Add(const char* flag, const char* type_name, T& value, const char* help) {
    return app_.add_option(flag, value, help)->type_name(type_name)->capture_default_str();
  }

  void AddCount(const char* flag, uint32_t& value, const char* help) {
    Add(flag, "N", value, help)->check(CLI::Range(1, 10'000).description(""));
  }

  CLI::Option* AddSize(const char* flag, uint64_t& value, const char* help) {
    return app_.add_option(flag, value, help)
        ->type_name("SIZE")
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""));
  }

  void AddDuration(const char* flag, absl::Duration& value, const char* help) {
    const auto parse_duration = [flag, &value](const std::string& text) {
      if (!absl::ParseDuration(text, &value) || value <= absl::ZeroDuration()) {
        throw CLI::ValidationError(flag, "expected a positive duration such as 30s, 5m or 1h");
      }
    };
    app_.add_option_function<std::string>(flag, parse_duration, help)
        ->type_name("DURATION")
        ->default_str(absl::FormatDuration(value));
  }

 private:
  CLI::App& app_;
};

void DeclareStorageFlags(CLI::App& app, storage::StoreOptions& store) {
  FlagGroup flags(app, "Storage");
  flags.Add("--data-dir", "DIR", store.data_dir, "Data directory")->required();
  flags.Add("--backup-dir", "DIR", store.backup_dir, "Directory for backups");
  flags.AddCount("--backups-kept", store.backups_kept, "Number of backups to retain");
  flags.Add("--archive-dir", "DIR", store.archive_dir, "Directory for archives of pruned history");
  flags.AddSize(
      "--memory", store.memory_bytes,
      "Budget for caches, memtables and sorting. Default: 1GiB, or half the cgroup limit if less");
  flags
      .Add("--threads", "N", store.thread_count,
           "Threads per load, batch lookup or scan; 0 for one per core")
      ->check(CLI::Range(0, 1024).description(""));
  flags.AddSize("--max-batch", store.max_batch_bytes,
                "Larger commits are ingested as files. Default: derived from --memory");
  app.add_flag("!--no-compression", store.compress, "Write files uncompressed");
  // For tests, and hidden from the help. A segment shrinks faster than a page, so that a tiny table
  // has several.
  const auto set_page_versions = [&store](uint32_t page_versions) {
    const uint64_t default_versions = storage::StoreOptions().page_versions;
    store.page_versions = page_versions;
    store.segment_bytes = storage::StoreOptions().segment_bytes * page_versions * page_versions /
                          (default_versions * default_versions);
  };
  app.add_option_function<uint32_t>("--page-versions", set_page_versions)
      ->check(CLI::Range(1, 2048))
      ->group("");
}

void DeclareNetworkFlags(CLI::App& app, ServerOptions& options) {
  FlagGroup flags(app, "Network and security");
  flags
      .Add("--listen", "HOST:PORT", options.listen, "The gRPC address; port 0 selects a free port")
      ->check(ValidateAddress);
  flags
      .Add("--metrics-listen", "HOST:PORT", options.metrics_listen,
           "Plain HTTP address for /metrics, /livez and /readyz, or \"off\"")
      ->check([](const std::string& text) { return text == "off" ? "" : ValidateAddress(text); });
  flags.Add("--address-file", "FILE", options.address_file,
            "Write both bound addresses here, one per line, once the server accepts calls");
  CLI::Option* cert = flags.Add("--tls-cert", "FILE", options.tls.cert_file,
                                "The server's certificate chain, in PEM");
  cert->needs(flags.Add("--tls-key", "FILE", options.tls.key_file, "Private key for --tls-cert")
                  ->needs(cert));
  flags
      .Add("--tls-client-ca", "FILE", options.tls.client_ca_file,
           "Require client certificates from this CA")
      ->needs(cert);
  flags
      .Add("--tls-peer-ca", "FILE", options.tls.peer_ca_file,
           "The CA of other nodes. Default: --tls-client-ca, otherwise the system's CAs")
      ->needs(cert);
  flags.Add("--token-file", "FILE", options.token_file,
            "Require bearer tokens; each line is NAME ROLE TOKEN [TABLE,...]");
  app.add_flag("--insecure", options.insecure,
               "Allow non-loopback addresses without TLS or authentication");
}

void DeclareLimitFlags(CLI::App& app, ServerOptions& options) {
  FlagGroup flags(app, "Limits");
  flags.AddCount("--max-loads", options.max_loads,
                 "Maximum concurrent writes, compactions and backups");
  flags.AddCount("--max-scans", options.max_scans, "Maximum concurrent streamed reads");
  flags.AddCount("--max-tables", options.store.max_tables, "Maximum number of tables");
  flags.AddSize("--max-staging", options.store.staging_bytes,
                "Maximum disk space for running loads. Default: 256GiB");
  flags.AddDuration("--idle-timeout", options.idle_timeout,
                    "Cancel a load that sends no message for this long");
  flags.AddDuration("--multipart-timeout", options.multipart_timeout,
                    "Discard a multipart load that has no call for this long");
  flags.AddDuration("--stall-timeout", options.stall_timeout,
                    "Cancel a read that makes no progress for this long");
  flags.AddDuration("--stop-timeout", options.stop_timeout,
                    "How long shutdown waits for active calls");
}

void DeclareClusterFlags(CLI::App& app, cluster::Options& options) {
  FlagGroup flags(app, "Cluster");
  flags.Add("--kafka", "BROKERS", options.brokers,
            "Form a cluster on these brokers: HOST:PORT,...");
  flags.Add("--advertise", "HOST:PORT", options.advertised_address,
            "Address that other nodes connect to. Default: --listen");
  flags.Add("--kafka-topic", "NAME", options.topic,
            "Topic of the commit log; also names the consumer group");
  flags
      .Add("--kafka-partitions", "N", options.partition_count,
           "Partition count, if the topic is created")
      ->check(CLI::Range(1, 64).description(""));
  app.add_flag("--kafka-allow-one-replica", options.allow_one_replica,
               "Allow a topic that one broker failure would lose; for testing");
  app.add_flag("--kafka-tls", options.tls, kafka::kTlsFlagDescription);
  for (const kafka::SecurityFlag& flag : kafka::kSecurityFlags) {
    flags.Add(flag.name, flag.value_name, options.*flag.member, flag.description);
  }
  for (const auto& [first, second] : {std::pair("--kafka-cert-file", "--kafka-key-file"),
                                      std::pair("--kafka-user", "--kafka-password-file")}) {
    app.get_option(first)->needs(second);
    app.get_option(second)->needs(first);
  }
  flags.AddDuration("--kafka-session-timeout", options.session_timeout,
                    "Fail over from a node that sends no heartbeat for this long");
  flags.AddDuration("--kafka-max-lag", options.max_lag,
                    "A node with more replication lag is not ready");
  flags.AddDuration("--kafka-purge-delay", options.purge_delay,
                    "How long erased, pruned and dropped data may remain in the topic");
  flags.AddDuration("--kafka-max-idle", options.max_idle_time,
                    "An idle owner writes a marker this often, to keep its transactional id");
  flags.AddSize("--kafka-trim-size", options.trim_bytes,
                "Minimum partition size for size-based trimming. Default: 256MiB");
}

void DeclareLogFlags(CLI::App& app, ServerOptions& options) {
  FlagGroup flags(app, "Logs");
  flags
      .Add("--log-format", "json|text", options.log_format,
           "Default: text on a terminal, otherwise json")
      ->check(CLI::IsMember({"json", "text"}).description(""))
      ->default_str("");
  flags
      .Add("--log-level", "LEVEL", options.log_level, "Lowest level to log: info, warning or error")
      ->check(CLI::IsMember({"info", "warning", "error"}).description(""));
}

// Returns the arguments in the reverse order that CLI11 expects, with ZIPPERD_* variables inserted
// as leading flags. CLI11's own environment support would rank the config file above the
// environment.
std::vector<std::string> MergeArgumentsWithEnvironment(const CLI::App& app, int argc,
                                                       const char* const* argv) {
  std::vector<std::string> arguments(std::reverse_iterator(argv + argc),
                                     std::reverse_iterator(argv + 1));
  for (const CLI::Option* option : app.get_options()) {
    const std::string& flag = option->get_lnames().front();
    if (flag == "help" || flag == "version") continue;
    const std::string variable_suffix =
        absl::AsciiStrToUpper(absl::StrReplaceAll(flag, {{"-", "_"}}));
    const char* value = std::getenv(("ZIPPERD_" + variable_suffix).c_str());
    if (value != nullptr && *value != '\0') arguments.push_back("--" + flag + "=" + value);
  }
  return arguments;
}

}  // namespace

std::variant<CommandLine, int> ParseFlags(int argc, const char* const* argv) {
  CommandLine command_line;
  ServerOptions& options = command_line.options;
  options.store.memory_bytes = GetDefaultMemoryBytes("/");
  options.log_format = isatty(STDERR_FILENO) != 0 ? "text" : "json";

  CLI::App app("Serves Zipper's SCD type 2 tables over gRPC.", "zipperd");
  app.get_formatter()->column_width(40);
  app.option_defaults()->take_last();
  app.set_version_flag("--version", "zipperd " ZIPPER_VERSION);
  app.set_config("--config", "", "A TOML file of flags")->type_name("FILE");
  app.allow_config_extras(CLI::config_extras_mode::error);
  CLI::App* restore = app.add_subcommand(
      "restore", "Restore a backup from --backup-dir into an empty --data-dir, and exit");
  restore->fallthrough()
      ->add_option("--backup", command_line.backup_number,
                   "The backup's number. Default: the newest")
      ->type_name("N");
  restore
      ->add_option("--table", command_line.table,
                   "Restore only this table. --data-dir may then contain others, and this one if "
                   "it is corrupt")
      ->type_name("NAME")
      ->check([](const std::string& name) { return name.empty() ? "expected a table name" : ""; });
  app.footer(kHelpFooter);
  DeclareStorageFlags(app, options.store);
  DeclareNetworkFlags(app, options);
  DeclareLimitFlags(app, options);
  DeclareClusterFlags(app, options.cluster);
  DeclareLogFlags(app, options);
  try {
    app.parse(MergeArgumentsWithEnvironment(app, argc, argv));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  command_line.restore = restore->parsed();
  return command_line;
}

}  // namespace zipper::server
