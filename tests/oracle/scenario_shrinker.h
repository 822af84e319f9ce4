#pragma once

#include <functional>

#include "tests/oracle/scenario.h"

namespace zipper::oracle {

// Minimizes a failing `scenario`: removes steps, rows and options while `still_fails` returns true.
// `still_fails` may also truncate its argument.
Scenario ShrinkScenario(Scenario scenario, const std::function<bool(Scenario&)>& still_fails);

}  // namespace zipper::oracle
