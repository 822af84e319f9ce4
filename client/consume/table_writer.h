// A consumer's view of its table: the schema, and the checkpoint that it compares and sets.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/client.h"
#include "client/consume/consume_spec.h"
#include "client/consume/message_converter.h"
#include "client/consume/topic_position.h"

namespace zipper::consume {

// Every method fails with CONCURRENT_CHANGE if another load, an undo or a restore has moved the
// checkpoint since Open. Not thread-safe.
class TableWriter {
 public:
  // The arguments must outlive the writer.
  TableWriter(Client& client, const ConsumeSpec& spec, ConsumeTotals& totals)
      : client_(client), spec_(spec), totals_(totals), checkpoint_{MakeCheckpointName(spec)} {}

  // Returns the table's position in the topic. If `may_be_absent`, the table need not exist.
  absl::StatusOr<TopicPosition> Open(bool may_be_absent);
  // Reads the table's current schema.
  absl::Status Refresh();

  bool exists() const { return info_.has_value(); }
  // The following require exists().
  const TableInfo& info() const { return *info_; }
  const MessageConverter& converter() const { return *converter_; }

  // Both succeed if a concurrent consumer has made the change. In a dry run, they fail with the
  // change that is needed.
  absl::Status Create(const Schema& schema);
  absl::Status AddColumns(const std::vector<ColumnDef>& columns);

  // Starts a load that moves the checkpoint to `position`.
  absl::StatusOr<std::unique_ptr<LoadStream>> BeginLoad(const TopicPosition& position);
  // Commits the load that BeginLoad returned last.
  absl::Status CommitLoad(LoadStream& stream);
  bool IsCommitted(const TopicPosition& position) const {
    return position.Format() == checkpoint_.value;
  }

 private:
  absl::Status AdoptTable(TableInfo info);

  Client& client_;
  const ConsumeSpec& spec_;
  ConsumeTotals& totals_;
  Checkpoint checkpoint_;
  std::string pending_checkpoint_value_;
  std::optional<TableInfo> info_;
  std::optional<MessageConverter> converter_;
};

}  // namespace zipper::consume
