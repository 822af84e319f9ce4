// Runs a scenario on both the system under test and the reference model, and compares the results.
#pragma once

#include <string>

#include "tests/oracle/coverage.h"
#include "tests/oracle/scenario.h"
#include "tests/oracle/system_under_test.h"

namespace zipper::oracle {

// Returns "" if the results match after every step. Otherwise returns a minimized scenario that
// reproduces the first difference, followed by that difference. Adds to `coverage`.
std::string CompareWithReference(const Scenario& scenario, const SystemFactory& make_system,
                                 Coverage& coverage);

}  // namespace zipper::oracle
