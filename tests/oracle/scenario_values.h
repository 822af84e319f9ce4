// The texts for which a scenario's ids and cells stand. A column draws them from the list of its
// original type, and keeps them through changes of its type.
#pragma once

#include <string_view>
#include <vector>

#include "tests/oracle/scenario.h"

namespace zipper::oracle {

// The ids are in the ascending order of `original_type`.
std::string_view GetIdText(Type original_type, int id);
// Returns the text of cell 1 or 2. With `alternate_form`, cell 1 has a different text that parses
// to the same value.
std::string_view GetCellText(Type original_type, int cell, bool alternate_form = false);

// Return the index of an id or a non-NULL cell in the ascending order of its column.
int GetIdSortIndex(Type original_type, Type type, int id);
int GetCellSortIndex(Type original_type, int cell);

// Return the types to which a scenario may change a column.
std::vector<Type> GetIdTargetTypes(Type original_type);
std::vector<Type> GetCellTargetTypes(Type original_type);
// Returns whether `cell` converts to `type` without loss. Every id does.
// REQUIRES: `type` is one of GetCellTargetTypes(original_type).
bool IsConvertible(Type original_type, Type type, int cell);

}  // namespace zipper::oracle
