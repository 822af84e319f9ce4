#pragma once

#include <cstdint>

#include "tests/oracle/scenario.h"

namespace zipper::oracle {

// Returns a random scenario, which is a deterministic function of `seed`.
Scenario GenerateScenario(uint64_t seed);

}  // namespace zipper::oracle
