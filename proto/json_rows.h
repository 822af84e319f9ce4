// Converts the JSON rows of ApplyDelta, GetAsOf and History to and from column blocks.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "model/load.h"
#include "model/query.h"
#include "proto/repeated_fields.h"
#include "zipper/v1/load.pb.h"
#include "zipper/v1/read.pb.h"

namespace zipper::proto {

struct JsonLoad {
  LoadSpec spec;
  std::vector<RowBlock> blocks;
};

// Errors identify a row as "upserts:3" or "deletes:1", counting from 1.
absl::StatusOr<JsonLoad> ParseJsonLoad(const v1::ApplyDeltaRequest& request, const Schema& schema);

// Returns the value of each key column as text.
absl::StatusOr<std::vector<std::string>> ParseJsonKey(const google::protobuf::ListValue& key,
                                                      const Schema& schema);

template <typename Request>
Projection GetProjection(const Request& request) {
  Projection projection{.previous = ToVector(request.previous()),
                        .null_if_pruned = request.null_if_pruned()};
  if (!request.columns().empty()) projection.columns = ToVector(request.columns());
  return projection;
}

// Converts the version at index `row` of `block`. `columns` describes `block.values`.
void ToJsonVersion(const VersionBlock& block, size_t row, const std::vector<ColumnDef>& columns,
                   const Calendar& calendar, v1::Version& out);

}  // namespace zipper::proto
