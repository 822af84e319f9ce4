#include "client/formats/cdc/feed_reader.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/formats/cdc/feed_decoder.h"
#include "client/formats/cdc/image_decoder.h"
#include "client/formats/cdc/log_position.h"
#include "client/formats/json/json_reader.h"
#include "client/formats/text/name_index.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

bool IsSameTableName(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase(ToAbsl(a), ToAbsl(b));
}

class FeedReader final : public JsonObjectReader {
 public:
  FeedReader(TextInput input, const InputOptions& options, std::string table)
      : JsonObjectReader(std::move(input)),
        options_(options),
        table_(std::move(table)),
        selected_table_(options.selected_table ? options.selected_table
                                               : std::make_shared<std::optional<std::string>>()),
        decoder_(MakeFeedDecoder(options.format)),
        image_decoder_(options.format) {
    change_ = &current_change_;
  }

  absl::Status Initialize() {
    for (const auto& [column, type] : options_.source_types) {
      ZIPPER_RETURN_IF_ERROR(image_decoder_.SetSourceType(column, type));
    }
    if (!options_.source_log.empty()) SetLogIdentity(options_.source_log, {}, log_prefix_);
    if (!options_.source_table.empty()) {
      table_filter_ = absl::StrSplit(options_.source_table, '.');
    } else if (!options_.is_first_load || StartsWithEventOfTable()) {
      table_filter_ = {table_};
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Next() override {
    while (true) {
      if (in_event_) {
        const absl::StatusOr<bool> has_row = NextRow();
        if (!has_row.ok()) return AddLocation(has_row.status());
        if (*has_row) return true;
      }
      ZIPPER_ASSIGN_OR_RETURN(const JsonScanner::Item item, ScanNextItem());
      in_event_ = false;
      if (item.text.empty()) {
        if (const absl::Status status = CheckSelection(); !status.ok()) return AddLocation(status);
        return false;
      }
      line_ = item.line;
      if (item.text == "null") continue;
      const absl::StatusOr<bool> is_selected = BeginEvent(item.text);
      if (!is_selected.ok()) return AddLocation(is_selected.status());
      in_event_ = *is_selected;
    }
  }

  std::vector<std::string> GetWarnings() const override {
    if (table_filter_.empty() && !inferred_table_.empty()) {
      return {absl::StrCat(input_.name(), ": read the feed's only table; later loads need ",
                           "--source-table ", ToPrintable(inferred_table_))};
    }
    if (skipped_event_count_ == 0) return {};
    return {absl::StrCat(input_.name(), ": skipped ", skipped_event_count_,
                         skipped_event_count_ == 1 ? " event" : " events",
                         " of other tables, such as ", FormatNameList(skipped_tables_))};
  }

 private:
  bool StartsWithEventOfTable() {
    return std::ranges::any_of(scanner_.Peek(input_), [&](std::string_view json) {
      if (json == "null") return false;
      const absl::StatusOr<FeedEvent> event = decoder_->ParseEvent(json);
      return event.ok() && IsSameTableName(event->table, table_);
    });
  }

  // At end of file, rejects a table or a column that the options select and the feed lacks.
  absl::Status CheckSelection() const {
    const bool is_batch = message_ != nullptr;  // A later batch may have what it lacks.
    if (!is_batch && !has_selected_event_ && skipped_event_count_ > 0 &&
        options_.source_table.empty()) {
      return MakeError(Reason::kBadRow, "the feed has no event of a table named ", table_,
                       ", only those of ", FormatNameList(skipped_tables_),
                       "; pass --source-table with the table to load, or --source-table ", table_,
                       " to skip them");
    }
    for (const auto& [column, type] : options_.source_types) {
      if (column_names_.empty() || std::ranges::contains(column_names_, column)) continue;
      if (is_batch && !NameIndex(column_names_).Find(column)) continue;
      return MakeError(Reason::kBadRequest, "--source-type names ", ToPrintable(column),
                       ", but the feed's columns are ", FormatNameList(column_names_));
    }
    return absl::OkStatus();
  }

  bool MatchesTableFilter(const FeedEvent& event) const {
    if (table_filter_.empty() || (event.table.empty() && options_.source_table.empty())) {
      return true;
    }
    if (!IsSameTableName(event.table, table_filter_.back())) return false;
    return std::all_of(
        table_filter_.begin(), table_filter_.end() - 1, [&](const std::string& part) {
          return IsSameTableName(part, event.database) || IsSameTableName(part, event.schema);
        });
  }

  absl::StatusOr<bool> BeginEvent(std::string_view json) {
    ZIPPER_ASSIGN_OR_RETURN(const FeedEvent event, decoder_->ParseEvent(json));
    if (event.kind == FeedEvent::kIgnored) return false;
    FormatQualifiedName(event, qualified_name_);
    if (!MatchesTableFilter(event)) {
      ++skipped_event_count_;
      if (skipped_tables_.size() < 3 && !std::ranges::contains(skipped_tables_, qualified_name_)) {
        skipped_tables_.push_back(qualified_name_);
      }
      return false;
    }
    has_selected_event_ = true;
    // Tables with the same name in several databases are merged as shards only if the user sets
    // --source-table.
    std::optional<std::string>& selected_table = *selected_table_;
    if (!selected_table) {
      selected_table = qualified_name_;
      if (!event.table.empty() && !IsSameTableName(event.table, table_)) {
        inferred_table_ = qualified_name_;
      }
    }
    if (options_.source_table.empty() && qualified_name_ != *selected_table) {
      return WithDetail(
          MakeError(Reason::kBadRow, "the feed has events of both ", ToPrintable(*selected_table),
                    " and ", ToPrintable(qualified_name_), "; select one with --source-table"),
          kMismatchDetail, "table");
    }
    if (event.kind == FeedEvent::kRows) return true;
    return MakeError(
        Reason::kBadRow, "the source table ", ToPrintable(qualified_name_),
        " was truncated or dropped here, and the event lists no rows; apply the events "
        "before it, then a --snapshot of the table's contents, then the events after it");
  }

  absl::StatusOr<bool> NextRow() {
    FeedRow row;
    ZIPPER_ASSIGN_OR_RETURN(const bool has_row, decoder_->NextRow(row, current_change_));
    if (!has_row) return false;
    image_decoder_.Decode(row);
    current_change_.log.insert(0, log_prefix_);
    ZIPPER_RETURN_IF_ERROR(MapMembersToCells(row.before_image, current_change_.before_image));
    ZIPPER_RETURN_IF_ERROR(MapMembersToCells(row.values, row_));
    current_change_.before_image.resize(row_.size(), Cell{{}, Cell::kAbsent});
    if (options_.format == InputFormat::kMaxwell && current_change_.is_update)
      RestoreOmittedNulls();
    cells_ = row_;
    return true;
  }

  // With output_nulls=false, a column that an update sets to NULL is only in the before image.
  void RestoreOmittedNulls() {
    for (size_t i = 0; i < row_.size(); ++i) {
      if (row_[i].kind == Cell::kAbsent && !current_change_.before_image[i].is_null()) row_[i] = {};
    }
  }

  const InputOptions options_;
  const std::string table_;
  const std::shared_ptr<std::optional<std::string>> selected_table_;
  const std::unique_ptr<FeedDecoder> decoder_;
  ImageDecoder image_decoder_;
  std::string log_prefix_;
  // The trailing parts of a qualified name; empty matches any table.
  std::vector<std::string> table_filter_;
  bool has_selected_event_ = false;
  std::string inferred_table_;  // The table that this reader selected, unless it is `table_`.
  std::string qualified_name_;
  bool in_event_ = false;
  ChangeMetadata current_change_;
  std::vector<Cell> row_;
  uint64_t skipped_event_count_ = 0;
  std::vector<std::string> skipped_tables_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<JsonObjectReader>> OpenFeedReader(TextInput input,
                                                                 const InputOptions& options,
                                                                 const std::string& table) {
  auto reader = std::make_unique<FeedReader>(std::move(input), options, table);
  ZIPPER_RETURN_IF_ERROR(reader->Initialize());
  return reader;
}

}  // namespace zipper::formats
