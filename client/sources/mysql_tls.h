// TLS options of a libmariadb connection.
#pragma once

#include "client/sources/source_url.h"

#include <mysql.h>

namespace zipper::sources {

// Applies the sslmode and the certificates of `url` to `mysql`, which is not yet connected. Unless
// the mode is "disable", connecting then sends neither the user name nor the password without TLS.
void ConfigureMySqlTls(const SourceUrl& url, MYSQL* mysql);

}  // namespace zipper::sources
