#include "server/auth/tls.h"

#include <optional>
#include <utility>

#include "model/error.h"
#include "model/mutex.h"
#include "proto/channel.h"
#include "server/monitoring/log.h"

#include <grpc/grpc_security.h>
#include <grpcpp/security/server_credentials.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

namespace zipper::server {
namespace {

absl::Status MakeInvalidFileError(const char* flag, const std::string& path,
                                  const char* expected_contents) {
  ERR_clear_error();
  ZIPPER_RETURN_IF_ERROR(AddErrorContext(flag, proto::ReadSmallFile(path).status()));
  return MakeError(Reason::kBadRequest, flag, ": ", path, " does not contain ", expected_contents);
}

// gRPC would start with invalid files and then fail every handshake.
absl::Status ValidateTlsFiles(const TlsOptions& tls) {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> owned_context(SSL_CTX_new(TLS_server_method()),
                                                                   SSL_CTX_free);
  SSL_CTX* context = owned_context.get();
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context, tls.cert_file.c_str()) != 1) {
    return MakeInvalidFileError("--tls-cert", tls.cert_file, "a certificate in PEM");
  }
  if (SSL_CTX_use_PrivateKey_file(context, tls.key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return MakeInvalidFileError("--tls-key", tls.key_file,
                                "the certificate's key, in PEM and unencrypted");
  }
  for (const auto& [flag, path] : {std::pair("--tls-client-ca", tls.client_ca_file),
                                   std::pair("--tls-peer-ca", tls.peer_ca_file)}) {
    if (!path.empty() && SSL_CTX_load_verify_file(context, path.c_str()) != 1) {
      return MakeInvalidFileError(flag, path, "certificates in PEM");
    }
  }
  return absl::OkStatus();
}

// Reads the TLS files for each new connection, and keeps the last valid set. gRPC's own file
// watcher would fail every handshake while the certificate and the key do not match. Must outlive
// the server.
class ReloadingTlsCredentials final : public grpc::ServerCredentials {
 public:
  explicit ReloadingTlsCredentials(TlsOptions tls) : tls_(std::move(tls)) {}

  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {}

 private:
  struct FileContents {
    bool operator==(const FileContents&) const = default;

    std::string certificate;
    std::string key;
    std::string client_ca;
  };

  // REQUIRES: called once, because FetchConfig reports each change to one listener only.
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    const auto client_certificate_policy =
        tls_.client_ca_file.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                    : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
    const auto fetch_config = [](void* self, grpc_ssl_server_certificate_config** config) {
      *config = static_cast<ReloadingTlsCredentials*>(self)->FetchConfig();
      return *config != nullptr ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW
                                : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    };
    grpc_server_credentials* credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(client_certificate_policy,
                                                                        fetch_config, this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  // Returns a new configuration, or null if the files are unchanged or invalid.
  grpc_ssl_server_certificate_config* FetchConfig() {
    const auto read_file = [](const std::string& path) {
      return path.empty() ? "" : proto::ReadSmallFile(path).value_or("");
    };
    const MutexLock lock(mutex_);
    const FileContents contents{.certificate = read_file(tls_.cert_file),
                                .key = read_file(tls_.key_file),
                                .client_ca = read_file(tls_.client_ca_file)};
    if (std::exchange(last_contents_, contents) == contents) return nullptr;
    if (const absl::Status status = ValidateTlsFiles(tls_); !status.ok()) {
      Log(LogLevel::kError, "certificates_kept", {{"message", ToStd(status.message())}});
      return nullptr;
    }
    const grpc_ssl_pem_key_cert_pair pair{contents.key.c_str(), contents.certificate.c_str()};
    // gRPC requires root certificates even if it requests no client certificate, and so uses none.
    const std::string& roots =
        tls_.client_ca_file.empty() ? contents.certificate : contents.client_ca;
    return grpc_ssl_server_certificate_config_create(roots.c_str(), &pair, 1);
  }

  const TlsOptions tls_;
  Mutex mutex_;
  std::optional<FileContents> last_contents_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeServerCredentials(
    const ServerOptions& options) {
  const TlsOptions& tls = options.tls;
  const bool is_secure =
      !tls.cert_file.empty() && (!tls.client_ca_file.empty() || !options.token_file.empty());
  if (!is_secure && !options.insecure && !proto::IsLoopback(options.listen)) {
    return MakeError(Reason::kBadRequest, "--listen ", options.listen,
                     " is not a loopback address; pass --tls-cert and --tls-key with "
                     "--token-file or --tls-client-ca, or pass --insecure");
  }
  if (tls.cert_file.empty()) return grpc::InsecureServerCredentials();
  ZIPPER_RETURN_IF_ERROR(ValidateTlsFiles(tls));
  return std::make_shared<ReloadingTlsCredentials>(tls);
}

}  // namespace zipper::server
