#include "client/formats/parquet/query_rows.h"

#include <utility>

#include "model/error.h"

namespace zipper::formats {

QueryRows::QueryRows(TextInput input)
    : input_(std::move(input)), splitter_(Dialect{.nul_is_text = true}) {}

absl::StatusOr<QueryRows> QueryRows::Start(DuckDb& duckdb, const std::string& query,
                                           const std::string& name) {
  ZIPPER_ASSIGN_OR_RETURN(auto source, duckdb.Copy(query, "FORMAT csv, HEADER false"));
  return QueryRows(TextInput(std::move(source), name));
}

absl::StatusOr<bool> QueryRows::Next() {
  while (!input_.window().empty() || !input_.at_eof()) {
    const absl::StatusOr<size_t> size = splitter_.SplitRow(input_.window(), input_.at_eof());
    if (!size.ok()) return input_.AddLocation(input_.line(), size.status());
    if (*size > 0) {
      input_.Consume(*size, 1);
      return true;
    }
    ZIPPER_RETURN_IF_ERROR(input_.ExtendWindow());
  }
  return false;
}

}  // namespace zipper::formats
