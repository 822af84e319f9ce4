#include "storage/retention/related_tables.h"

#include <memory>
#include <set>

#include "storage/catalog/pending_rename.h"
#include "storage/engine/history_reader.h"
#include "storage/retention/key_removal.h"

namespace zipper::storage {
namespace {

absl::StatusOr<bool> ContainsAnyKey(const TableSnapshot& snapshot, const EraseSpec& spec) {
  std::set<std::string, std::less<>> keys;
  for (const std::vector<std::string>& key_values : spec.keys) {
    // An alter may have given this table a key type that cannot hold the key.
    if (auto key = snapshot.layout->EncodeKey(key_values); key.ok()) keys.insert(*std::move(key));
  }
  HistoryReader reader(snapshot, AccessPattern::kRandom);
  Arena arena;
  StoredHistory stored;
  for (const std::string& key : keys) {
    ZIPPER_RETURN_IF_ERROR(snapshot.CheckNotAborted());
    arena.Reset();
    ZIPPER_RETURN_IF_ERROR(reader.Read(key, Time::Beginning(), arena, stored));
    if (!stored.history.statements.empty() || !stored.history.corrections.empty()) return true;
  }
  if (!snapshot.state.has_pruned()) return false;
  // The key lists also have the pruned and the archived keys.
  bool is_listed = false;
  ZIPPER_RETURN_IF_ERROR(
      ForEachListedKey(snapshot, [&](std::string_view key) { is_listed |= keys.contains(key); }));
  return is_listed;
}

}  // namespace

// A clone inherits its random salt, which therefore identifies the original.
std::vector<std::string> FindRelatedTablesWithKeys(const Catalog& catalog, std::string_view name,
                                                   const TableState& state, const EraseSpec& spec) {
  std::vector<std::string> names;
  for (const std::shared_ptr<Table>& other : catalog.ListTablesAfterPendingChange()) {
    if (other->name() == name && other->id() == state.table_id()) continue;
    const auto snapshot = other->GetSnapshot();
    // The next listing has that table under its new name.
    if (!snapshot.ok() && other->is_renamed())
      return FindRelatedTablesWithKeys(catalog, name, state, spec);
    if (!snapshot.ok() || (*snapshot)->state.salt() != state.salt()) continue;
    // In a cluster, a renamed table's original is about to be dropped.
    if (other->id() == state.table_id() && HasPendingRename(**snapshot)) continue;
    if (ContainsAnyKey(**snapshot, spec).value_or(true)) names.push_back(other->name());
  }
  return names;
}

}  // namespace zipper::storage
