// Quotes and escapes text cells for each output format.
#pragma once

#include <string>
#include <string_view>

#include "client/formats/output/writer_options.h"
#include "model/block.h"

namespace zipper::formats {

// Returns the representation of NULL in `format`.
std::string_view GetNullText(OutputFormat format);

// Appends `text` to `out` as a cell in `format`.
// REQUIRES: `format` is not kTable.
void AppendTextCell(OutputFormat format, std::string_view text, std::string& out);

// Returns whether every cell of the string `column` can be written in `format` without quoting or
// escaping.
bool CanWriteVerbatim(OutputFormat format, const Column& column);

// Appends `text` in quotes and with a leading tab, which makes a spreadsheet treat any content as
// text.
void AppendTabPrefixedCell(std::string_view text, std::string& out);

}  // namespace zipper::formats
