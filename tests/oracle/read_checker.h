// Compares the reads of the system under test with those of the reference model.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "client/client.h"
#include "tests/oracle/coverage.h"
#include "tests/oracle/random_generator.h"
#include "tests/oracle/read_types.h"
#include "tests/oracle/reference_table.h"

namespace zipper::oracle {

// Returns an error whose message starts with `check_name` if the lines differ. `check_name` must
// contain a colon; the shrinker identifies a failure by the text before it.
absl::Status CompareLines(const std::string& check_name, const Lines& expected,
                          const Lines& actual);

// Sends `client` every kind of read request, and returns the first difference from `table`.
absl::Status CompareReads(const ReferenceTable& table, Client& client, RandomGenerator& random,
                          Coverage& coverage);
// Does the same with the reads that take a system time, at a random past commit.
absl::Status ComparePastReads(const ReferenceTable& table, Client& client, RandomGenerator& random,
                              Coverage& coverage);

}  // namespace zipper::oracle
