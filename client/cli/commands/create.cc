// zipper create: creates a table.
#include <algorithm>

#include "client/cli/commands/commands.h"
#include "client/cli/flags/schema_flags.h"
#include "client/formats/reader_factory.h"
#include "client/formats/record_reader.h"
#include "client/formats/text/name_index.h"
#include "model/column_type.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class CreateCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "create",
              .summary = "Create a table",
              .details = "Types: string (the default), int, decimal, decimal(P,S), double, bool, "
                         "date, timestamp, json.",
              .examples = {
                  "zipper create users --key userid --columns userid,phone,nick,gender:int,addr",
                  "zipper create users --key userid --like users.csv --columns gender:int",
                  "zipper create staff --key source,id --columns source,id:int,dept --grain "
                  "timestamp"}});
    AddTableArgument(parser, table_name_);
    AddListOption(parser, "--key COLS", &schema_.key, "The columns of the business key")
        ->required();
    AddListOption(parser, "--columns NAME[:TYPE],...", &columns_,
                  "All columns, including the key; with --like, only those whose type differs");
    AddOption(parser, "--like FILE", &template_path_,
              "Read the columns from this file. Their types are those of a Parquet file, json for "
              "nested JSON, or else string");
    AddOption(parser, "--encoding NAME", &input_options_.encoding,
              "The encoding of the --like file. Default: UTF-8")
        ->needs("--like");
    AddOption(parser, "--grain GRAIN", &grain_, "The unit of business time. Default: day")
        ->check(MakeChoiceValidator({"day", "timestamp"}));
    AddOption(parser, "--time-zone ZONE", &schema_.time_zone,
              "The zone of day boundaries and of times without an offset. Default: UTC");
    policy_flags_.AddFlags(parser);
    AddOption(parser, "--start-column NAME", &schema_.start_column,
              "The valid-from column. Default: start_date");
    AddOption(parser, "--end-column NAME", &schema_.end_column,
              "The valid-to column. Default: end_date");
    AddMassDeleteShareFlag(parser, mass_delete_share_);
    AddOption(parser, "--if-not-exists", &if_not_exists_,
              "Succeed if the table exists with the same schema");
    return parser;
  }

  absl::Status Run(Context& context) {
    if (columns_.empty() && template_path_.empty()) {
      return MakeError(
          Reason::kBadRequest,
          "specify the columns with --columns, or read them from a file's header with --like");
    }
    ZIPPER_ASSIGN_OR_RETURN(schema_.columns, ParseColumnDefinitions(columns_));
    if (!template_path_.empty()) ZIPPER_RETURN_IF_ERROR(ReadColumnsFromHeader());
    ZIPPER_RETURN_IF_ERROR(ApplyPolicyFlags());
    schema_.grain = grain_ == "timestamp" ? Grain::kTimestamp : Grain::kDay;
    schema_.mass_delete_share = mass_delete_share_.value_or(schema_.mass_delete_share);
    absl::Status status = context.client().Create(table_name_, schema_).status();
    if (if_not_exists_ && HasReason(status, Reason::kTableExists)) {
      ZIPPER_ASSIGN_OR_RETURN(const TableInfo info, context.client().Describe(table_name_));
      // Whether a column is inferred as json or string depends on the file's first rows.
      for (const size_t i : inferred_columns_) {
        const Type type =
            i < info.schema.columns.size() ? info.schema.columns[i].type : Type::kString;
        schema_.columns[i].type = type == Type::kJson ? type : Type::kString;
      }
      if (info.schema == schema_) return absl::OkStatus();
      return MakeError(Reason::kTableExists, table_name_,
                       " exists with another schema; see zipper describe ", table_name_);
    }
    if (status.ok()) PrintMessage(absl::StrCat("Created ", table_name_, "."));
    return status;
  }

 private:
  absl::Status ApplyPolicyFlags() {
    ZIPPER_ASSIGN_OR_RETURN(const auto policies,
                            policy_flags_.GetPolicies(schema_.key, schema_.columns));
    const auto unknown = SetPolicies(policies, schema_.columns);
    if (unknown.empty()) return absl::OkStatus();
    const auto& [name, policy] = *unknown.begin();
    return MakeError(Reason::kBadRequest, "--", ToAbsl(GetPolicyName(policy)), ": \"",
                     ToPrintable(name), "\" is not among the new columns");
  }

  // Replaces `schema_.columns` with the columns in the header of the --like file, keeping the types
  // given by --columns.
  absl::Status ReadColumnsFromHeader() {
    ZIPPER_ASSIGN_OR_RETURN(formats::FileColumns file,
                            formats::ReadFileColumns(template_path_, input_options_));
    std::vector<ColumnDef>& file_columns = file.columns;
    std::vector<std::string> names;
    names.reserve(file_columns.size());
    for (const ColumnDef& column : file_columns) names.push_back(column.name);
    for (const auto& [bound, name] :
         {std::pair("start", schema_.start_column), std::pair("end", schema_.end_column)}) {
      const std::optional<size_t> column = formats::NameIndex(names).Find(name);
      if (!column) continue;
      PrintMessage(absl::StrCat("Column ", names[*column], " is read as each version's ", bound,
                                ". To store it as data, set --", bound,
                                "-column to another name."));
      names.erase(names.begin() + *column);
      file_columns.erase(file_columns.begin() + *column);
    }
    const std::vector<ColumnDef> typed_columns = std::exchange(schema_.columns, file_columns);
    // A column named on the command line takes that form of its name.
    const formats::NameIndex index(names);
    const auto find_column = [&](const std::string& name) -> absl::StatusOr<ColumnDef*> {
      if (const std::optional<size_t> column = index.Find(name)) {
        schema_.columns[*column].name = name;
        return &schema_.columns[*column];
      }
      return MakeError(Reason::kBadSchema, "the header of ", template_path_, " has no column \"",
                       ToPrintable(name), "\"; it has ", formats::FormatNameList(names));
    };
    for (const std::string& name : schema_.key) {
      ZIPPER_ASSIGN_OR_RETURN(ColumnDef* const column, find_column(name));
      if (column->type == Type::kJson) column->type = Type::kString;
    }
    for (const ColumnDef& typed_column : typed_columns) {
      ZIPPER_ASSIGN_OR_RETURN(ColumnDef* const column, find_column(typed_column.name));
      CopyType(typed_column, *column);
    }
    for (size_t i = 0; file.has_inferred_types && i < schema_.columns.size(); ++i) {
      if (!std::ranges::contains(typed_columns, schema_.columns[i].name, &ColumnDef::name)) {
        inferred_columns_.push_back(i);
      }
    }
    return absl::OkStatus();
  }

  std::string table_name_;
  Schema schema_;
  std::vector<std::string> columns_;
  std::vector<size_t> inferred_columns_;  // Those whose type --like has chosen.
  std::string template_path_;
  formats::InputOptions input_options_;
  std::string grain_;
  PolicyFlags policy_flags_;
  std::optional<double> mass_delete_share_;
  bool if_not_exists_ = false;
};

}  // namespace

Command AddCreateCommand(CLI::App& app) { return AddClientCommand<CreateCommand>(app); }

}  // namespace zipper::cli
