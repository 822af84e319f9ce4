#include "tests/oracle/scenario_shrinker.h"

#include <algorithm>
#include <vector>

#include "tests/oracle/reference_table.h"

namespace zipper::oracle {
namespace {

// Returns `scenario` without step `index`, with load numbers adjusted so that later steps refer to
// the same loads.
Scenario RemoveStep(Scenario scenario, int index) {
  ReferenceTable table(scenario.config);
  for (int i = 0; i < index; ++i) table.Apply(scenario.steps[i].action);
  const auto earlier_load_count = std::ssize(table.loads());
  table.Apply(scenario.steps[index].action);
  scenario.steps.erase(scenario.steps.begin() + index);
  if (std::ssize(table.loads()) == earlier_load_count) return scenario;
  const auto renumber_loads = [&](std::vector<int>& loads) {
    if (loads.size() > 1) std::erase(loads, earlier_load_count + 1);
    for (int& load : loads) load -= load > earlier_load_count + 1 ? 1 : 0;
  };
  for (Step& step : scenario.steps) {
    if (auto* load = std::get_if<LoadStep>(&step.action)) renumber_loads(load->replace_loads);
    if (auto* repair = std::get_if<RepairStep>(&step.action)) renumber_loads(repair->loads);
  }
  return scenario;
}

bool HasUnspecifiedResult(const Scenario& scenario) {
  ReferenceTable table(scenario.config);
  return std::ranges::any_of(
      scenario.steps, [&](const Step& step) { return table.Apply(step.action).is_unspecified; });
}

std::vector<LoadStep> MakeSimplerVariants(const LoadStep& load) {
  std::vector<LoadStep> variants;
  const auto add_variant = [&]() -> LoadStep& { return variants.emplace_back(load); };
  for (int i = 0; i < std::ssize(load.rows); ++i) {
    std::vector<InputRow>& rows = add_variant().rows;
    rows.erase(rows.begin() + i);
    if (load.rows[i].order) add_variant().rows[i].order.reset();
    if (load.rows[i].updated) add_variant().rows[i].updated.reset();
    if (load.rows[i].created) add_variant().rows[i].created.reset();
  }
  if (!load.load_id.empty()) add_variant().load_id.clear();
  if (!load.checkpoint.empty()) add_variant().checkpoint.clear();
  if (load.replace && load.replace_loads.empty()) add_variant().replace = false;
  if (!load.replace_loads.empty()) add_variant().replace_loads.pop_back();
  if (load.snapshot) add_variant().snapshot = false;
  if (load.allow_mass_delete) add_variant().allow_mass_delete = false;
  return variants;
}

}  // namespace

Scenario ShrinkScenario(Scenario scenario, const std::function<bool(Scenario&)>& still_fails) {
  bool made_progress = true;
  const auto try_candidate = [&](Scenario candidate) {
    if (HasUnspecifiedResult(candidate) || !still_fails(candidate)) return false;
    scenario = std::move(candidate);
    return made_progress = true;
  };
  const auto try_simplify_step = [&](size_t i) {
    const auto* load = std::get_if<LoadStep>(&scenario.steps[i].action);
    if (load == nullptr) return false;
    for (const LoadStep& variant : MakeSimplerVariants(*load)) {
      Scenario candidate = scenario;
      candidate.steps[i].action = variant;
      if (try_candidate(candidate)) return true;
    }
    return false;
  };
  // Removing several steps at once saves most of the runs.
  for (const int step_count : {8, 3}) {
    for (int end = static_cast<int>(scenario.steps.size()) - 1; end >= step_count;
         end -= step_count) {
      if (end >= std::ssize(scenario.steps)) continue;
      Scenario candidate = scenario;
      for (int i = end - 1; i >= end - step_count; --i)
        candidate = RemoveStep(std::move(candidate), i);
      try_candidate(std::move(candidate));
    }
  }
  while (std::exchange(made_progress, false)) {
    for (int i = static_cast<int>(scenario.steps.size()) - 1; i >= 0; --i) {
      if (i < std::ssize(scenario.steps)) try_candidate(RemoveStep(scenario, i));
    }
    for (size_t i = 0; i < scenario.steps.size();) i += try_simplify_step(i) ? 0 : 1;
  }
  return scenario;
}

}  // namespace zipper::oracle
