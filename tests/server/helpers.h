// Helpers for server tests: a table "t" with key column "k" and value column "v", and metric
// lookup.
#pragma once

#include <string>

#include "model/error.h"
#include "tests/support/raw_client.h"
#include "tests/support/test_server.h"

namespace zipper::test {

absl::Status CreateTable(Client& client, const std::string& table = "t");

// Loads `row_count` unsorted keys into "t", each with a poorly compressible value of `value_bytes`
// bytes.
absl::StatusOr<Receipt> LoadRandomRows(Client& client, uint64_t row_count, size_t value_bytes,
                                       const std::string& date = "2021-01-01");

// Returns the value of `series`, such as zipper_table_versions{table="t"}, or "" if it is absent.
std::string GetMetric(const TestServer& server, const std::string& series);

}  // namespace zipper::test
