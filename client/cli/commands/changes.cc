// zipper changes: prints the changes of a load or of a time range.
#include "client/cli/commands/commands.h"
#include "client/cli/common/report.h"
#include "client/cli/common/system_time_flags.h"
#include "client/cli/common/version_layout.h"
#include "client/formats/output/table_writer.h"
#include "model/column_type.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

// Prints the key, the change kind and its time range, then each value before and after the change:
// in two columns, or in one cell of a terminal table.
class ChangePrinter {
 public:
  ChangePrinter(const Context& context, const TableHandle& table,
                std::vector<ColumnDef> value_columns, bool has_restamp_column)
      : calendar_(table.calendar()),
        value_columns_(std::move(value_columns)),
        has_restamp_column_(has_restamp_column) {
    const Schema& schema = table.schema();
    for (const size_t column : schema.KeyColumns()) key_columns_.push_back(schema.columns[column]);
    std::vector<ColumnDef> columns = key_columns_;
    AddUniqueColumn("change", Type::kString, columns);
    AddUniqueColumn(schema.start_column, GetTimeType(schema), columns);
    AddUniqueColumn(schema.end_column, GetTimeType(schema), columns);
    if (has_restamp_column_) AddUniqueColumn("restamp", Type::kBool, columns);
    for (const ColumnDef& value_column : value_columns_) {
      if (context.IsTerminalTable()) {
        AddUniqueColumn(value_column.name, Type::kString, columns);
      } else {
        for (const char* suffix : {"_before", "_after"}) {
          AddUniqueColumn(value_column.name + suffix, value_column.type, columns);
          CopyType(value_column, columns.back());
        }
      }
    }
    for (const ColumnDef& column : columns) output_block_.emplace_back(column.type);
    if (context.IsTerminalTable()) {
      table_writer_.emplace(columns, context.GetWriterOptions(table.zone()), MakeStdoutSink());
    } else {
      block_writer_ = context.MakeOutputWriter(columns, table.zone());
    }
  }

  absl::Status PrintBlock(const ChangeBlock& block) {
    ZIPPER_RETURN_IF_ERROR(CheckColumnTypes(block.keys, key_columns_));
    ZIPPER_RETURN_IF_ERROR(CheckColumnTypes(block.before, value_columns_));
    for (Column& column : output_block_) column.Clear();
    for (size_t row = 0; row < block.size(); ++row) {
      const bool needs_restamp = row < block.restamp.size() && block.restamp[row] != 0;
      auto column = output_block_.begin();
      const auto add_cell = [&](Value value) {
        table_writer_ ? table_writer_->AddValue(column->type, value) : column->Append(value);
        ++column;
      };
      for (const Column& key : block.keys) add_cell(key[row]);
      add_cell(ToTextValue(GetChangeKindName(block.kinds[row])));
      add_cell(Value::Int(block.starts[row].ticks));
      add_cell(Value::Int(calendar_.ShownEnd(block.ends[row]).ticks));
      if (has_restamp_column_) add_cell(ToIntValue(needs_restamp ? 1 : 0));
      for (size_t i = 0; i < value_columns_.size(); ++i) {
        if (table_writer_) {
          AddChangeCell(block.kinds[row], value_columns_[i].type, block.before[i][row],
                        block.after[i][row]);
        } else {
          add_cell(block.before[i][row]);
          add_cell(block.after[i][row]);
        }
      }
      if (table_writer_) ZIPPER_RETURN_IF_ERROR(table_writer_->EndRow());
    }
    return table_writer_ ? absl::OkStatus() : block_writer_->WriteBlock(output_block_);
  }

  absl::Status Finish() {
    return table_writer_ ? table_writer_->Finish() : block_writer_->Finish();
  }

 private:
  void AddChangeCell(ChangeKind kind, Type type, Value before, Value after) {
    if (kind == ChangeKind::kDeleted) {
      table_writer_->AddText(table_writer_->FormatCell(type, before), formats::TextStyle::kFaint);
    } else if (kind == ChangeKind::kInserted || before == after) {
      table_writer_->AddValue(type, after);
    } else {
      std::string text(table_writer_->FormatCell(type, before));
      table_writer_->AddText(text.append(" → ").append(table_writer_->FormatCell(type, after)),
                             formats::TextStyle::kHighlighted);
    }
  }

  const Calendar calendar_;
  const std::vector<ColumnDef> value_columns_;
  const bool has_restamp_column_;
  std::vector<ColumnDef> key_columns_;
  Block output_block_;
  std::unique_ptr<formats::BlockWriter> block_writer_;
  std::optional<formats::TableWriter> table_writer_;
};

class ChangesCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app,
        {.name = "changes",
         .summary = "Print the inserts, updates and deletes of a load or a time range",
         .details =
             "For a load, prints the last commit that applied, undid or redid it. Where `restamp` "
             "is true, facts with that key and time range need a new surrogate key lookup.",
         .examples = {"zipper changes users --load 2", "zipper changes users --load 2 --restamp",
                      "zipper changes users --from 2021-01-02 --to 2021-01-31 --columns addr"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "--load N", &load_number_, "A load number, as listed by `zipper loads`");
    AddOption(parser, "--as-applied", &as_applied_,
              "The load's original changes, even if it was undone later")
        ->needs("--load");
    AddOption(parser, "--restamp", &restamp_only_,
              "The time ranges whose facts need a new surrogate key, whichever columns changed")
        ->needs("--load");
    AddOption(parser, "--from D", &from_, "Changes at this business time or later")
        ->excludes("--load");
    AddOption(parser, "--to D", &to_, "Changes at this business time or earlier")
        ->excludes("--load");
    AddListOption(parser, "--columns COLS", &columns_, "Compare and print only these columns");
    system_time_flags_.AddFlags(parser, "--load");
    return parser;
  }

  absl::Status Run(Context& context) {
    if (load_number_ == 0 && from_.empty() && to_.empty()) {
      return MakeError(
          Reason::kBadRequest,
          "specify a load with --load (numbered from 1), or a time range with --from and --to");
    }
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Fetch(context, table_name_));
    ChangesSpec spec = {
        .load = LoadNumber{load_number_}, .as_applied = as_applied_, .restamp_only = restamp_only_};
    if (!columns_.empty()) spec.columns = columns_;
    ZIPPER_ASSIGN_OR_RETURN(spec.from, table.ParseRequestTime("--from", from_));
    ZIPPER_ASSIGN_OR_RETURN(spec.to, table.ParseRequestTime("--to", to_));
    ZIPPER_ASSIGN_OR_RETURN(spec.system_time, system_time_flags_.Resolve(context, table));
    ZIPPER_ASSIGN_OR_RETURN(std::vector<ColumnDef> value_columns,
                            GetChangeColumns(table.schema(), spec));
    ChangePrinter printer(context, table, std::move(value_columns),
                          /*has_restamp_column=*/load_number_ != 0);
    ZIPPER_RETURN_IF_ERROR(context.client().Changes(
        table_name_, spec, [&](ChangeBlock& block) { return printer.PrintBlock(block); }));
    return printer.Finish();
  }

 private:
  std::string table_name_;
  uint64_t load_number_ = 0;
  bool as_applied_ = false;
  bool restamp_only_ = false;
  std::string from_;
  std::string to_;
  std::vector<std::string> columns_;
  SystemTimeFlags system_time_flags_;
};

}  // namespace

Command AddChangesCommand(CLI::App& app) { return AddClientCommand<ChangesCommand>(app); }

}  // namespace zipper::cli
