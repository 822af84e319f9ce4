// Converts column blocks to and from protobuf messages. Each conversion moves the text out of its
// source.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "model/load.h"
#include "model/query.h"
#include "zipper/v1/block.pb.h"

namespace zipper::proto {

v1::Type ToProto(Type type);
absl::StatusOr<Type> FromProto(v1::Type type);

// Request blocks. Storage validates their dimensions.
void ToProto(RowBlock& block, v1::RowBlock& out);
void ToProto(KeyBlock& block, v1::KeyBlock& out);
absl::StatusOr<RowBlock> FromProto(v1::RowBlock& message);
absl::StatusOr<KeyBlock> FromProto(v1::KeyBlock& message);

// The metadata that a response needs in addition to a block's cells.
struct BlockMetadata {
  Calendar calendar;
  std::vector<ColumnDef> columns;  // Describes `values`, `groups`, or `before` and `after`.
  std::vector<std::string> key;    // Key column names; only for a ChangeBlock.
};

// Response blocks. Ends are in displayed form in messages, and exclusive in blocks.
void ToProto(VersionBlock& block, const BlockMetadata& metadata, v1::VersionBlock& out);
void ToProto(CountBlock& block, const BlockMetadata& metadata, v1::CountBlock& out);
void ToProto(ChangeBlock& block, const BlockMetadata& metadata, v1::ChangeBlock& out);
absl::StatusOr<VersionBlock> FromProto(v1::VersionBlock& message);
absl::StatusOr<CountBlock> FromProto(v1::CountBlock& message);
absl::StatusOr<ChangeBlock> FromProto(v1::ChangeBlock& message);

}  // namespace zipper::proto
