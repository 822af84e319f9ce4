// Converts the fields of a Parquet query to cells.
#pragma once

#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "client/formats/parquet/parquet_schema.h"
#include "client/formats/record_reader.h"

namespace zipper::formats {

// Decodes the fields of one column.
class FieldDecoder {
 public:
  // Instants are formatted in `zone`, and with at least six fractional digits if `full_fractions`.
  FieldDecoder(FieldEncoding encoding, absl::TimeZone zone, bool full_fractions)
      : encoding_(encoding), zone_(zone), full_fractions_(full_fractions) {}

  // Returns the cell of the non-NULL `field`. Its text is valid until the next call, and only while
  // `field` is.
  Cell Decode(std::string_view field);

 private:
  std::string_view FormatInstant(std::string_view field);

  FieldEncoding encoding_;
  absl::TimeZone zone_;
  bool full_fractions_;
  std::string text_;
};

}  // namespace zipper::formats
