#include "client/cli/flags/sync_flags.h"

#include "client/cli/flags/named_values.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

// A CLI11 validator: returns "" if `text` is valid.
std::string ValidateDuration(const std::string& text) {
  absl::Duration duration;
  const bool is_valid = absl::ParseDuration(text, &duration) && duration >= absl::ZeroDuration();
  return is_valid ? "" : "expected a duration such as 90s, 10m or 24h";
}

}  // namespace

void SyncFlags::AddFlags(CLI::App& parser) {
  AddSourceFlags(parser);
  AddColumnFlags(parser);
  AddNewTableFlags(parser);
  AddOption(parser, "--load-id ID", &spec_.load_id,
            "Idempotency key: a retry returns the first receipt");
  AddOption(parser, "--dry-run", &spec_.dry_run, "Print the receipt and write nothing");
  AddOption(parser, "--allow-mass-delete", &spec_.allow_mass_delete,
            "Let a full sync or --detect-deletes close any number of keys");
  AddOption(parser, "--allow-future", &spec_.allow_future,
            "Accept times more than two days in the future");
  AddOption(parser, "--allow-new-source", &spec_.allow_new_source,
            "Accept a source table other than those of earlier runs");
}

void SyncFlags::AddSourceFlags(CLI::App& parser) {
  AddOption(parser, "--from URL", &spec_.url,
            "mysql://USER@HOST:PORT/DATABASE or postgresql://...");
  AddOption(parser, "--source-table NAME", &spec_.source_table,
            "The source table or view; may be SCHEMA.NAME");
  password_flags_.AddFlags(parser);
  AddOption(parser, "--enable-row-security", &spec_.enable_row_security,
            "Read only the rows that PostgreSQL's row-level security shows, instead of failing");
  AddOption(parser, "--strategy NAME", &strategy_, "Which rows to read")
      ->check(MakeChoiceValidator({"full", "updated", "append"}));
  AddOption(parser, "--date D", &spec_.date,
            "The business time of all rows; also yesterday, today or now");
  AddOption(parser, "--time-column C", &spec_.time_column,
            "The column with each row's business time");
  AddOption(parser, "--updated-column C", &spec_.updated_column,
            "The column with each row's last update time");
  AddOption(parser, "--created-column C", &spec_.created_column,
            "Backdate a new key's first version, with its current values, to this column's time");
  AddOption(parser, "--created-until D", &spec_.created_until,
            "Defer rows created after this time to a later run");
  AddOption(parser, "--id-column C", &spec_.id_column,
            "The increasing column that append uses as its watermark");
  AddOption(parser, "--delete-column C", &spec_.delete_column,
            "The soft-delete column: a boolean or a time");
  AddOption(parser, "--detect-deletes", &spec_.detect_deletes,
            "Also read every key, and close those that the source no longer has");
  AddOption(parser, "--keys-per-pass N", &spec_.keys_per_pass,
            "The keys that --detect-deletes holds at once, 8 bytes each. Default: 8000000");
  AddOption(parser, "--overlap DURATION", &overlap_,
            "The maximum commit delay of a source transaction. Default: 1h")
      ->check(ValidateDuration, "");
  AddOption(parser, "--source-time-zone ZONE", &spec_.source_time_zone,
            "The zone of source times that are stored without one");
  AddOption(parser, "--zero-dates WHAT", &zero_dates_,
            "How to handle 0000-00-00 and 2021-00-00. Default: refuse")
      ->check(MakeChoiceValidator({"refuse", "null"}));
  AddOption(parser, "--infinite-dates WHAT", &infinite_dates_,
            "How to handle PostgreSQL's infinity and -infinity. Default: refuse")
      ->check(MakeChoiceValidator({"refuse", "null"}));
}

void SyncFlags::AddColumnFlags(CLI::App& parser) {
  AddOption(parser, "--scope COL=VALUE", &scope_,
            "Set a leading key column, and limit a full sync to keys with that value");
  AddListOption(parser, "--map FROM=TO", &column_mappings_,
                "Store the source column FROM as the column TO");
  AddListOption(parser, "--ignore COLS", &spec_.ignored_columns, "Source columns to skip");
  AddListOption(parser, "--missing COLS", &spec_.missing_columns,
                "Table columns to fill with NULL");
  AddOption(parser, "--add-columns", &spec_.add_columns,
            "Add the source's new columns to the table");
}

void SyncFlags::AddNewTableFlags(CLI::App& parser) {
  sources::NewTableOptions& table = spec_.new_table;
  AddOption(parser, "--time-zone ZONE", &table.time_zone,
            "For a new table: its time zone, such as Asia/Shanghai");
  AddOption(parser, "--grain GRAIN", &grain_, "For a new table: its grain. Default: day")
      ->check(MakeChoiceValidator({"day", "timestamp"}));
  AddListOption(parser, "--key COLS", &table.key,
                "For a new table: its key. Default: the source's primary key");
  AddListOption(parser, "--overwrite COLS", &table.policies.overwrite,
                "For a new table: columns that are updated in place (SCD type 1)");
  AddListOption(parser, "--fixed COLS", &table.policies.fixed,
                "For a new table: columns that must not change (SCD type 0)");
  AddListOption(parser, "--as-text COLS", &table.text_columns,
                "For a new table: columns to store as strings");
  AddOption(parser, "--start-column NAME", &table.start_column,
            "For a new table: the valid-from column. Default: start_date");
  AddOption(parser, "--end-column NAME", &table.end_column,
            "For a new table: the valid-to column. Default: end_date");
}

absl::StatusOr<sources::SyncSpec> SyncFlags::MakeSpec(const std::string& table) const {
  sources::SyncSpec spec = spec_;
  spec.table = table;
  if (strategy_ == "updated") spec.strategy = sources::Strategy::kUpdated;
  if (strategy_ == "append") spec.strategy = sources::Strategy::kAppend;
  if (!grain_.empty()) spec.new_table.grain = grain_ == "day" ? Grain::kDay : Grain::kTimestamp;
  spec.zero_dates_null = zero_dates_ == "null";
  spec.infinite_dates_null = infinite_dates_ == "null";
  if (absl::Duration overlap; absl::ParseDuration(overlap_, &overlap)) spec.overlap = overlap;
  ZIPPER_ASSIGN_OR_RETURN(spec.scope, ParseNamedValues("--scope", scope_));
  ZIPPER_ASSIGN_OR_RETURN(spec.column_mappings, ParseNamePairs("--map", column_mappings_));
  return spec;
}

}  // namespace zipper::cli
