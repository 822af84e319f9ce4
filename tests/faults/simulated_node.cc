#include "tests/faults/simulated_node.h"

#include "model/error.h"

namespace zipper::test {

using storage::TableView;

absl::Status SimulatedNode::Start() {
  store.reset();
  ZIPPER_ASSIGN_OR_RETURN(store, storage::Store::Open(options));
  return absl::OkStatus();
}

absl::StatusOr<Receipt> SimulatedNode::LoadRows(const LoadSpec& spec, RowBlock rows) const {
  const size_t row_count = rows.rows;
  ZIPPER_ASSIGN_OR_RETURN(const auto load, store->BeginLoad("t", spec));
  ZIPPER_RETURN_IF_ERROR(load->Add(std::move(rows)));
  return load->Finish(row_count);
}

absl::StatusOr<std::string> SimulatedNode::DumpTables() const {
  std::string text;
  for (const std::string& table : store->ListTables()) {
    const absl::StatusOr<TableView> view = store->GetView(table);
    // After a partly failed drop, the table is listed until the drop is retried.
    if (HasReason(view.status(), Reason::kUnknownTable)) continue;
    ZIPPER_RETURN_IF_ERROR(view.status());
    absl::StrAppend(&text, "table ", table, "\n");
    ZIPPER_ASSIGN_OR_RETURN(const auto ledger, view->ListLoads(LoadNumber{1}, SIZE_MAX));
    for (const LedgerEntry& entry : ledger) {
      absl::StrAppend(&text, "load ", entry.load_id, entry.undone() ? " undone\n" : "\n");
    }
    ZIPPER_RETURN_IF_ERROR(view->Scan({}, [&](VersionBlock& block) {
      for (size_t i = 0; i < block.size(); ++i) {
        absl::StrAppend(&text, ToAbsl(block.values[0][i].text), " ",
                        ToAbsl(block.values[1][i].text), " ", block.starts[i].ticks, " ",
                        block.ends[i].ticks, " #", Number(block.surrogate_keys[i]), "\n");
      }
      return absl::OkStatus();
    }));
  }
  return text;
}

absl::StatusOr<std::string> SimulatedNode::VerifyAndDumpTables() const {
  for (const std::string& table : store->ListTables()) {
    const absl::StatusOr<TableView> view = store->GetView(table);
    if (!view.ok()) continue;
    ZIPPER_ASSIGN_OR_RETURN(const VerifyReport report, view->Verify());
    if (report.fault_count > 0) return MakeError(Reason::kDamaged, report.faults[0].detail);
  }
  return DumpTables();
}

TableClient SimulatedNode::MakeTableClient() const {
  const auto get_view = [this] { return store->GetView("t").value(); };
  return {.load = [this](const LoadSpec& spec,
                         RowBlock rows) { return LoadRows(spec, std::move(rows)); },
          .undo = [this](const RepairSpec& spec) { return store->Undo("t", spec); },
          .scan = [get_view](const Sink<VersionBlock>& sink) { return get_view().Scan({}, sink); },
          .list_loads = [get_view] { return get_view().ListLoads(LoadNumber{1}, SIZE_MAX); },
          .verify = [get_view] { return get_view().Verify(); }};
}

void LoadedTableTest::SetUp() {
  ASSERT_OK(node_.Start());
  ASSERT_OK(store_->CreateTable("t", MakeIdValueSchema()).status());
  for (const int day : {1, 2}) ASSERT_OK(LoadDay(day));
  ASSERT_OK(store_->Compact("t"));
  ASSERT_OK(LoadDay(3));
}

// Odd days repeat the previous day's value, so that the journal has records too.
absl::Status LoadedTableTest::LoadDay(int day) const {
  return node_
      .LoadRows(MakeDeltaSpec(day), MakeIdValueRows(day, 5, absl::StrCat("day", day - (day % 2))))
      .status();
}

}  // namespace zipper::test
