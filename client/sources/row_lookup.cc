#include "client/sources/row_lookup.h"

#include <algorithm>
#include <utility>

namespace zipper::sources {

absl::Status LookUpOpenVersions(Client& client, const std::string& table, const SyncPlan& plan,
                                const Block& values, const std::vector<size_t>& rows,
                                std::vector<std::string> column_names,
                                const Sink<VersionBlock>& sink) {
  if (rows.empty()) return absl::OkStatus();
  KeyBlock keys{.rows = rows.size()};
  for (const size_t column : plan.schema.KeyColumns()) {
    const auto mapping =
        std::ranges::find(plan.mappings, column, &SyncPlan::ColumnMapping::column_index);
    if (mapping != plan.mappings.end()) {
      const Column& key_values = values[mapping - plan.mappings.begin()];
      Column& key_column = keys.keys.emplace_back(key_values.type);
      for (const size_t row : rows) key_column.Append(key_values[row]);
    } else {
      const std::string& name = plan.schema.columns[column].name;
      const std::string& value = *std::ranges::find(plan.scope, name, &NamedValue::column)->value;
      Column& scope_column = keys.keys.emplace_back(Type::kString);
      for (size_t i = 0; i < rows.size(); ++i) scope_column.Append(Value::Text(value));
    }
  }
  bool keys_sent = false;
  return client.AsOf(
      table, {.projection = {.columns = std::move(column_names)}},
      [&](KeyBlock& next_keys) -> absl::StatusOr<bool> {
        if (std::exchange(keys_sent, true)) return false;
        next_keys = std::move(keys);
        return true;
      },
      sink);
}

}  // namespace zipper::sources
