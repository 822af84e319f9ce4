#include "client/sources/checkpoint_name.h"

#include <algorithm>

#include "model/error.h"
#include "model/limits.h"
#include "model/utf8.h"

#include <xxhash.h>

namespace zipper::sources {
namespace {

// Starts a name that was replaced by its hash, because it is not a valid label.
constexpr char kHashedNamePrefix[] = "source ";

std::string FormatScopeSuffix(const SyncPlan& plan) {
  std::vector<NamedValue> scope = plan.scope;
  std::ranges::sort(scope, {}, [&](const NamedValue& scope_value) {
    return plan.schema.Find(scope_value.column);
  });
  std::string suffix;
  for (const NamedValue& scope_value : scope) {
    absl::StrAppend(&suffix, " ", scope_value.value.value_or(""));
  }
  return suffix;
}

bool IsSyncCheckpoint(const std::string& name) {
  return name.starts_with("mysql://") || name.starts_with("postgresql://") ||
         name.starts_with(kHashedNamePrefix);
}

}  // namespace

std::string MakeCheckpointName(const SourceUrl& url, const SyncSpec& spec, const SyncPlan& plan) {
  std::string name =
      absl::StrCat(url.FormatLocation(), "/", spec.source_table, FormatScopeSuffix(plan));
  if (name.size() <= kMaxLabelBytes && IsUtf8(name)) return name;
  return absl::StrCat(kHashedNamePrefix, absl::Hex(XXH3_64bits(name.data(), name.size())));
}

bool IsSameSourceTable(const std::string& name, const SourceUrl& url, const SyncSpec& spec) {
  return (name + " ")
      .contains(absl::StrCat("/", url.GetParameter("dbname"), "/", spec.source_table, " "));
}

std::vector<Checkpoint> FindOtherSources(const std::vector<Checkpoint>& checkpoints,
                                         const std::string& checkpoint_name, const SyncPlan& plan) {
  const std::string scope_suffix = FormatScopeSuffix(plan);
  std::vector<Checkpoint> others = checkpoints;
  std::erase_if(others, [&](const Checkpoint& checkpoint) {
    const std::string& name = checkpoint.source;
    return name == checkpoint_name || !IsSyncCheckpoint(name) || !name.ends_with(scope_suffix);
  });
  return others;
}

absl::StatusOr<std::string> CheckNewSource(const std::vector<Checkpoint>& checkpoints,
                                           const SourceUrl& url, const SyncSpec& spec,
                                           const SyncPlan& plan) {
  const std::string name = MakeCheckpointName(url, spec, plan);
  const std::vector<Checkpoint> others = FindOtherSources(checkpoints, name, plan);
  const Checkpoint* latest = nullptr;
  bool is_known_table = false;
  for (const Checkpoint& checkpoint : others) {
    if (latest == nullptr || checkpoint.load > latest->load) latest = &checkpoint;
    is_known_table = is_known_table || IsSameSourceTable(checkpoint.source, url, spec);
  }
  if (latest == nullptr) return "";
  std::string message =
      absl::StrCat("table ", spec.table, " was synced from ", ToPrintable(latest->source),
                   ", and never from ", ToPrintable(name));
  if (is_known_table || spec.allow_new_source) return message;
  return MakeError(Reason::kBadRequest, message,
                   "; check --from and --source-table, or pass --allow-new-source once to load "
                   "both sources into the same keys");
}

}  // namespace zipper::sources
