// MakeBlockWriter, and the writer of the formats that have one line per row.
#include <utility>

#include "client/formats/output/block_writer.h"
#include "client/formats/output/parquet_writer.h"
#include "client/formats/output/row_encoder.h"
#include "client/formats/output/table_writer.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

class LineWriter final : public BlockWriter {
 public:
  LineWriter(const std::vector<ColumnDef>& columns, const WriterOptions& options, TextSink sink)
      : encoder_(columns, options), sink_(std::move(sink)) {}

  absl::Status Write(std::span<const Column* const> columns) override {
    ZIPPER_RETURN_IF_ERROR(WriteHeaderOnce());
    return sink_(encoder_.Encode(columns));
  }

  absl::Status Finish() override { return WriteHeaderOnce(); }

 private:
  // The header is deferred so that a rejected read prints nothing.
  absl::Status WriteHeaderOnce() {
    return std::exchange(header_written_, true) ? absl::OkStatus() : sink_(encoder_.header());
  }

  RowEncoder encoder_;
  const TextSink sink_;
  bool header_written_ = false;
};

}  // namespace

std::unique_ptr<BlockWriter> MakeBlockWriter(std::vector<ColumnDef> columns,
                                             const WriterOptions& options, TextSink sink) {
  if (options.format == OutputFormat::kTable) {
    return std::make_unique<TableWriter>(std::move(columns), options, std::move(sink));
  }
  if (options.format == OutputFormat::kParquet) {
    return MakeParquetWriter(std::move(columns), options, std::move(sink));
  }
  return std::make_unique<LineWriter>(columns, options, std::move(sink));
}

}  // namespace zipper::formats
