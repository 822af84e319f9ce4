// The type that a Parquet file declares for a column.
#pragma once

#include <string>

#include "model/schema.h"

namespace zipper::formats {

struct FileType {
  ColumnDef column;                  // The name, and the type that `create --like` chooses.
  std::string sql_type = "VARCHAR";  // The exact type, as DuckDB spells it.
};

}  // namespace zipper::formats
