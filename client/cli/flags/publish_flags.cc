#include "client/cli/flags/publish_flags.h"

#include "model/error.h"

namespace zipper::cli {

void PublishFlags::AddFlags(CLI::App& parser) {
  AddOption(parser, "--to URL", &spec_.url, "postgresql://USER@HOST:PORT/DATABASE or mysql://...")
      ->required();
  AddOption(parser, "--target-table NAME", &spec_.target_table,
            "The table to write; may be SCHEMA.NAME. Default: the table's name");
  AddOption(parser, "--surrogate-key-column NAME", &spec_.surrogate_key_column,
            "The name of the surrogate key's column. Default: surrogate_key");
  password_flags_.AddFlags(parser);
}

absl::StatusOr<publish::PublishSpec> PublishFlags::MakeSpec(const std::string& table) const {
  publish::PublishSpec spec = spec_;
  spec.table = table;
  ZIPPER_RETURN_IF_ERROR(publish::ValidatePublishSpec(spec));
  ZIPPER_ASSIGN_OR_RETURN(spec.password, password_flags_.ReadPassword());
  return spec;
}

}  // namespace zipper::cli
