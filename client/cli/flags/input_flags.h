// The flags that describe input files, shared by apply, consume and join.
#pragma once

#include <string>
#include <vector>

#include "client/cli/flags/options.h"
#include "client/formats/mapping/cell_parser.h"
#include "client/formats/record_reader.h"

namespace zipper::cli {

class InputFlags {
 public:
  // If `allow_change_feeds`, --format also accepts the CDC formats.
  void AddFlags(CLI::App& parser, bool allow_change_feeds);
  // Adds only the flags that apply to the JSON messages of a topic.
  void AddMessageFlags(CLI::App& parser);

  absl::StatusOr<formats::InputOptions> ParseInputOptions() const;
  // REQUIRES: ParseInputOptions succeeds.
  formats::ValueOptions MakeValueOptions() const;

 private:
  void AddSourceFlags(CLI::App& parser);
  void AddValueFlags(CLI::App& parser);

  formats::InputOptions input_options_;
  std::string format_;
  std::string delimiter_;
  std::string date_order_;
  std::string decimal_mark_;
  std::vector<std::string> epoch_units_;
  std::vector<std::string> source_types_;
};

}  // namespace zipper::cli
