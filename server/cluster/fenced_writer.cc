#include "server/cluster/fenced_writer.h"

#include "model/error.h"

namespace zipper::cluster {
namespace {

absl::Status GetStatus(absl::Status status) { return status; }
template <typename T>
absl::Status GetStatus(const absl::StatusOr<T>& result) {
  return result.status();
}

// Transient errors do not depend on the table's state, so they need no leadership check.
bool IsTransientError(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) ||
         absl::IsResourceExhausted(status);
}

absl::Status MakeLeaderChangedError(std::string_view table) {
  return MakeError(
      Reason::kUnavailable, "table ", ToPrintable(table),
      " changed owners during the write, which may or may not have taken effect; a retry "
      "with a load id is safe");
}

template <typename Write>
auto RunAsLeader(const TermProvider& get_term, std::string_view table, Write write)
    -> decltype(write()) {
  const Clock::time_point started_at = Clock::now();
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<LeaderTerm> term, get_term(table));
  auto result = write();
  if (IsTransientError(GetStatus(result)) || term->ConfirmLeadership(started_at)) return result;
  return MakeLeaderChangedError(table);
}

class FencedLoad final : public storage::Load {
 public:
  FencedLoad(const TermProvider& get_term, std::string_view table,
             std::unique_ptr<storage::Load> load)
      : get_term_(get_term), table_(table), load_(std::move(load)) {}

  absl::Status Add(RowBlock block) override { return load_->Add(std::move(block)); }
  absl::StatusOr<Receipt> Finish(uint64_t row_count) override {
    return RunAsLeader(get_term_, table_, [&] { return load_->Finish(row_count); });
  }

 private:
  const TermProvider& get_term_;
  std::string table_;
  std::unique_ptr<storage::Load> load_;
};

class FencedWriter final : public storage::StoreWriter {
 public:
  FencedWriter(storage::StoreWriter& local_writer, TermProvider get_term)
      : local_writer_(local_writer), get_term_(std::move(get_term)) {}

  absl::StatusOr<TableInfo> CreateTable(std::string_view table, const Schema& schema,
                                        const std::string& author) override {
    return RunAsLeader(get_term_, table,
                       [&] { return local_writer_.CreateTable(table, schema, author); });
  }
  absl::StatusOr<TableInfo> AlterTable(std::string_view table,
                                       const Alteration& alteration) override {
    return RunAsLeader(get_term_, table,
                       [&] { return local_writer_.AlterTable(table, alteration); });
  }
  absl::StatusOr<TableInfo> RenameTable(std::string_view table, const NewNameSpec& spec) override {
    return RunAsLeader(get_term_, table, [&] { return local_writer_.RenameTable(table, spec); });
  }
  absl::StatusOr<TableInfo> CloneTable(std::string_view table, const NewNameSpec& spec) override {
    return RunAsLeader(get_term_, spec.new_name,
                       [&] { return local_writer_.CloneTable(table, spec); });
  }
  absl::Status DropTable(std::string_view table) override {
    return RunAsLeader(get_term_, table, [&] { return local_writer_.DropTable(table); });
  }
  absl::StatusOr<std::unique_ptr<storage::Load>> BeginLoad(std::string_view table,
                                                           LoadSpec spec) override {
    const Clock::time_point started_at = Clock::now();
    ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<LeaderTerm> term, get_term_(table));
    auto load = local_writer_.BeginLoad(table, std::move(spec));
    if (load.ok()) return std::make_unique<FencedLoad>(get_term_, table, *std::move(load));
    return IsTransientError(load.status()) || term->ConfirmLeadership(started_at)
               ? load.status()
               : MakeLeaderChangedError(table);
  }
  absl::StatusOr<Receipt> Undo(std::string_view table, const RepairSpec& spec) override {
    return RunAsLeader(get_term_, table, [&] { return local_writer_.Undo(table, spec); });
  }
  absl::StatusOr<Receipt> Redo(std::string_view table, const RepairSpec& spec) override {
    return RunAsLeader(get_term_, table, [&] { return local_writer_.Redo(table, spec); });
  }
  absl::StatusOr<RetentionResult> Prune(std::string_view table, const PruneSpec& spec) override {
    return RunAsLeader(get_term_, table, [&] { return local_writer_.Prune(table, spec); });
  }
  absl::StatusOr<RetentionResult> Unarchive(std::string_view table,
                                            const std::string& author) override {
    return RunAsLeader(get_term_, table, [&] { return local_writer_.Unarchive(table, author); });
  }
  absl::StatusOr<RetentionResult> EraseKeys(std::string_view table,
                                            const EraseSpec& spec) override {
    return RunAsLeader(get_term_, table, [&] { return local_writer_.EraseKeys(table, spec); });
  }

 private:
  storage::StoreWriter& local_writer_;
  TermProvider get_term_;
};

}  // namespace

std::unique_ptr<storage::StoreWriter> MakeFencedWriter(storage::StoreWriter& local_writer,
                                                       TermProvider get_term) {
  return std::make_unique<FencedWriter>(local_writer, std::move(get_term));
}

}  // namespace zipper::cluster
