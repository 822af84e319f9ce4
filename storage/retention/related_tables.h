// Finds the copies of a table that an erase does not cover.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/load.h"
#include "storage/catalog/catalog.h"

namespace zipper::storage {

// Returns the names of the other tables that descend from the same original as the table `name`,
// whose state is `state`, and hold one of `spec.keys`. Includes such a table if reading it fails,
// and no quarantined table.
std::vector<std::string> FindRelatedTablesWithKeys(const Catalog& catalog, std::string_view name,
                                                   const TableState& state, const EraseSpec& spec);

}  // namespace zipper::storage
