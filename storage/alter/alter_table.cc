#include "storage/alter/alter_table.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "model/column_type.h"
#include "model/limits.h"
#include "storage/alter/metadata_conversion.h"
#include "storage/alter/table_refold.h"
#include "storage/format/record_conversion.h"

namespace zipper::storage {
namespace {

std::string DescribeAlteration(const Alteration& alteration) {
  std::vector<std::string> parts;
  parts.reserve(alteration.drop.size());
  for (const std::string& name : alteration.drop) parts.push_back("drop " + name);
  for (const auto& [from, to] : alteration.rename) {
    parts.push_back(absl::StrCat("rename ", from, "=", to));
  }
  for (const ColumnDef& column : alteration.add) {
    parts.push_back(absl::StrCat("add ", column.name, ":", FormatColumnType(column)));
    if (column.policy == Policy::kTracked) continue;
    parts.push_back(absl::StrCat(ToAbsl(GetPolicyName(column.policy)), " ", column.name));
  }
  for (const auto& [name, value] : alteration.defaults) {
    parts.push_back(absl::StrCat("default ", name, "=", ToPrintable(value)));
  }
  for (const ColumnDef& column : alteration.types) {
    parts.push_back(absl::StrCat("type ", column.name, ":", FormatColumnType(column)));
  }
  for (const auto& [name, policy] : alteration.policies) {
    parts.push_back(absl::StrCat(ToAbsl(GetPolicyName(policy)), " ", name));
  }
  if (alteration.mass_delete_share) {
    parts.push_back(absl::StrCat("mass-delete share ", *alteration.mass_delete_share));
  }
  return absl::StrJoin(parts, "; ");
}

StoredColumn ToStoredType(const ColumnDef& column) {
  ColumnDef type;
  CopyType(column, type);
  return ToStoredColumn(type);
}

// Returns the encoded cell of the default `text`, or nullopt if it is NULL.
absl::StatusOr<std::optional<std::string>> EncodeDefault(const ColumnDef& column,
                                                         std::string_view text,
                                                         absl::TimeZone zone) {
  std::string scratch;
  const absl::StatusOr<Value> value = ParseValue(column.type, text, zone, scratch);
  absl::Status status = value.ok() ? CheckPrecision(column, *value) : value.status();
  if (text.size() > kMaxRowBytes) {
    status = MakeError(Reason::kTooLarge, "it is larger than ", kMaxRowBytes, " bytes");
  }
  if (!status.ok()) {
    return MakeError(Reason::kBadSchema, "default of column ", column.name, ": ", status.message());
  }
  ByteWriter row;
  RowEncoder(row).Add(column.type, *value);
  return std::optional<std::string>(GetCell(row.view(), 0));
}

// Returns what must happen to the keys and rows of `before`, the layout that `alteration` changes
// to `after`.
absl::StatusOr<StoredConversion> PlanConversion(const Alteration& alteration,
                                                const TableLayout& before,
                                                const TableLayout& after) {
  StoredConversion conversion;
  const std::vector<ColumnDef>& old_slots = before.row_rules.slots();
  for (size_t slot = 0; slot < after.row_rules.slots().size(); ++slot) {
    const ColumnDef& column = after.row_rules.slots()[slot];
    StoredCellChange change;
    if (slot < old_slots.size()) {
      if (HaveSameType(old_slots[slot], column)) continue;
      *change.mutable_before() = ToStoredType(old_slots[slot]);
    } else {
      const auto text = std::ranges::find_if(
          alteration.defaults, [&](const auto& entry) { return entry.first == column.name; });
      if (text == alteration.defaults.end()) continue;
      ZIPPER_ASSIGN_OR_RETURN(const std::optional<std::string> cell,
                              EncodeDefault(column, text->second, after.calendar.zone()));
      if (!cell) continue;
      change.set_default_cell(*cell);
    }
    change.set_slot(static_cast<uint32_t>(slot));
    *change.mutable_after() = ToStoredType(column);
    *conversion.add_cells() = std::move(change);
  }
  if (std::ranges::equal(before.key_columns, after.key_columns, HaveSameType)) return conversion;
  for (const auto& [old_column, column] : std::views::zip(before.key_columns, after.key_columns)) {
    *conversion.add_key_before() = ToStoredType(old_column);
    *conversion.add_key_after() = ToStoredType(column);
  }
  return conversion;
}

bool ChangesAnyPolicy(const TableLayout& before, const TableLayout& after) {
  const std::vector<ColumnDef>& old_slots = before.row_rules.slots();
  return !std::ranges::equal(old_slots,
                             after.row_rules.slots() | std::views::take(old_slots.size()), {},
                             &ColumnDef::policy, &ColumnDef::policy);
}

absl::Status ConvertTable(const TableLayout& layout, CommitBuilder& builder) {
  builder.state().set_conversion_commit(builder.commit_number());
  const std::vector<KeyTypes> key_types =
      ListKeyTypes(builder.state(), builder.base().state.commit());
  if (!key_types.empty()) {
    // A later erase would not find a key's old encoding in the files.
    builder.RequirePurge();
    builder.AllowUnsortedKeys();
  }
  ZIPPER_RETURN_IF_ERROR(builder.WaitForMemory());
  ZIPPER_ASSIGN_OR_RETURN(const UnconvertedLoads unconverted, RefoldTable(layout, builder));
  ZIPPER_RETURN_IF_ERROR(ConvertKeyIndexes(key_types, builder));
  return ConvertLedger(unconverted, key_types, builder);
}

}  // namespace

absl::StatusOr<TableInfo> BuildAlterCommit(const Alteration& alteration, CommitBuilder& builder) {
  if (alteration.dry_run) builder.Discard();
  const TableLayout& old_layout = *builder.base().layout;
  TableInfo info = builder.base().GetInfo();
  ZIPPER_ASSIGN_OR_RETURN(info.schema,
                          AlterSchema(info.schema, alteration, LoadNumber{info.loads + 1}));
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<const TableLayout> layout,
                          TableLayout::Make(info.schema));
  ZIPPER_ASSIGN_OR_RETURN(StoredConversion conversion,
                          PlanConversion(alteration, old_layout, *layout));
  TableState& state = builder.state();
  *state.mutable_schema() = ToStoredSchema(info.schema);
  const bool changes_encoding = !conversion.cells().empty() || !conversion.key_before().empty();
  if (changes_encoding) {
    conversion.set_commit(builder.commit_number());
    *state.add_conversions() = std::move(conversion);
  }
  if (changes_encoding || ChangesAnyPolicy(old_layout, *layout)) {
    ZIPPER_RETURN_IF_ERROR(ConvertTable(*layout, builder));
  }
  ZIPPER_RETURN_IF_ERROR(
      builder.RecordCommit(CommitKind::kAlter, alteration.author, DescribeAlteration(alteration)));
  if (!alteration.dry_run) info.commit = builder.commit_number();
  info.versions = state.versions();
  info.live_keys = state.live_keys();
  return info;
}

}  // namespace zipper::storage
