// Builds the SELECT statement with which a sync reads its rows.
#pragma once

#include <string>
#include <vector>

#include "client/sources/database.h"
#include "client/sources/sync_plan.h"
#include "client/sources/sync_position.h"

namespace zipper::sources {

struct SourceQuery {
  std::string sql;
  std::vector<std::string> parameters;
  std::string description;  // Human-readable, such as "rows with id > 5".
};

// Returns true if the watermark of `plan` is an id, and false if it is a time or absent.
bool HasIdCursor(const SyncPlan& plan);

// Returns the query for the rows in the plan's scope after `watermark`. A time watermark is moved
// back by `overlap`.
SourceQuery MakeSourceQuery(const Database& database, const SourceTable& source,
                            const SyncPlan& plan, const Watermark& watermark,
                            absl::Duration overlap);

}  // namespace zipper::sources
