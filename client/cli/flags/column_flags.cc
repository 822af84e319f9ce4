#include "client/cli/flags/column_flags.h"

#include "client/cli/flags/named_values.h"
#include "model/error.h"

namespace zipper::cli {

void ColumnFlags::AddFlags(CLI::App& parser) {
  AddOption(parser, "--scope COL=VALUE", &scope_,
            "Set a leading key column, and limit the load to keys with that value");
  AddOption(parser, "--time-column C,...", &options_.time_column,
            "The column with each row's business time, then fallbacks for NULL");
  AddOption(parser, "--order-column C[:TYPE],...", &options_.order_column,
            "The columns that order a key's rows with the same time; TYPE is number, time, "
            "text, hex, lsn or binlog");
  AddOption(parser, "--delete-column C[=V,...]", &options_.delete_column,
            "The column that is true for a delete, or that has one of the values V");
  AddListOption(parser, "--map FILE_COL=COL", &column_mappings_,
                "Read the input's column FILE_COL as the table's column COL");
  AddListOption(parser, "--ignore COLS", &options_.ignore, "Skip these columns of the input");
  AddListOption(parser, "--missing COLS", &options_.missing,
                "Read NULL for these columns if the input lacks them");
}

absl::StatusOr<formats::ColumnOptions> ColumnFlags::Parse(formats::InputFormat format) const {
  if (formats::IsChangeFeed(format) &&
      (!options_.time_column.empty() || !options_.order_column.empty() ||
       !options_.delete_column.empty())) {
    return MakeChangeFeedFlagError("the --*-column flags");
  }
  formats::ColumnOptions options = options_;
  ZIPPER_ASSIGN_OR_RETURN(options.scope, ParseNamedValues("--scope", scope_));
  ZIPPER_ASSIGN_OR_RETURN(options.map, ParseNamePairs("--map", column_mappings_));
  return options;
}

absl::Status MakeChangeFeedFlagError(std::string_view flags) {
  return MakeError(Reason::kBadRequest,
                   "a change feed is a delta that has its own times, order and deletes; remove ",
                   ToAbsl(flags));
}

}  // namespace zipper::cli
