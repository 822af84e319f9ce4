// Writes blocks of rows in an output format.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "client/formats/output/writer_options.h"
#include "model/block.h"
#include "model/schema.h"

namespace zipper::formats {

// Returns the format names in the order of `OutputFormat`.
std::vector<std::string> GetOutputFormatNames();
std::optional<OutputFormat> FindOutputFormat(std::string_view name);

// Receives the output in chunks, which for a text format are whole rows.
using TextSink = std::function<absl::Status(std::string_view)>;

// Returns a sink that writes to `descriptor` and does not close it. `name` identifies it in errors.
TextSink MakeDescriptorSink(int descriptor, std::string name);
// Returns whether `status` reports that the pipe's reader has closed it, which is not a failure.
bool IsClosedPipe(const absl::Status& status);

// Formats blocks and passes the text to a TextSink. Buffers a bounded number of rows. Not
// thread-safe.
class BlockWriter {
 public:
  virtual ~BlockWriter() = default;

  // REQUIRES: `columns` match the writer's columns in number and type, and have equal lengths.
  virtual absl::Status Write(std::span<const Column* const> columns) = 0;
  absl::Status WriteBlock(const Block& block);
  // Flushes the buffered rows, and writes the header if there were no rows. The output is
  // incomplete without this call.
  virtual absl::Status Finish() = 0;
};

// Returns the writer for `options.format`. Uses only the name and complete type of each of
// `columns`.
std::unique_ptr<BlockWriter> MakeBlockWriter(std::vector<ColumnDef> columns,
                                             const WriterOptions& options, TextSink sink);

}  // namespace zipper::formats
