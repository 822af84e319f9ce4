// libmariadb has one option for two checks. With MYSQL_OPT_SSL_VERIFY_SERVER_CERT, it rejects a
// server that offers no TLS before writing anything, and later verifies the certificate and its
// host name. Without it, it authenticates in plaintext to such a server, despite
// MYSQL_OPT_SSL_ENFORCE. So every TLS connection starts with the option set, and the modes that
// check no host name clear it after the first write, which is the request to start TLS.
#include "client/sources/mysql_tls.h"

#include <mutex>

// Exported by libmariadb for its trace plugins, but declared in no installed header.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int ma_pvio_register_callback(my_bool register_callback,
                                         void (*callback)(int mode, MYSQL* mysql,
                                                          const unsigned char* buffer,
                                                          size_t length));

namespace zipper::sources {
namespace {

// The user data key that marks a connection whose sslmode checks no host name.
constexpr const char* kAcceptsAnyHostKey = "zipper.accepts_any_host";

void ClearVerificationAfterWrite(int mode, MYSQL* mysql, const unsigned char* /*buffer*/,
                                 size_t /*length*/) {
  constexpr int kWriteMode = 1;
  if (mode != kWriteMode) return;
  void* marker = nullptr;
  mysql_get_optionv(mysql, MARIADB_OPT_USERDATA, const_cast<char*>(kAcceptsAnyHostKey),
                    static_cast<void*>(&marker));
  const my_bool verify_host = 0;
  if (marker != nullptr) mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify_host);
}

}  // namespace

void ConfigureMySqlTls(const SourceUrl& url, MYSQL* mysql) {
  // Register before any connection exists, because the list of callbacks has no lock.
  static std::once_flag registration_flag;
  std::call_once(registration_flag, ma_pvio_register_callback, 1, ClearVerificationAfterWrite);

  const std::string ssl_mode = url.GetParameter("sslmode");
  const auto use_tls = static_cast<my_bool>(ssl_mode != "disable");
  mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &use_tls);
  mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &use_tls);
  if (use_tls == 0) return;
  // With a CA certificate, libmariadb verifies the certificate chain in every mode.
  mysql_ssl_set(mysql, url.FindParameter("sslkey"), url.FindParameter("sslcert"),
                url.FindParameter("sslrootcert"), nullptr, nullptr);
  if (ssl_mode != "verify-full") {
    mysql_optionsv(mysql, MARIADB_OPT_USERDATA, kAcceptsAnyHostKey, mysql);
  }
}

}  // namespace zipper::sources
