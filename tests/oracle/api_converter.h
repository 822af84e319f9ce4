// Converts between a scenario's small integers and the names, values and times of the client API.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/query.h"
#include "tests/oracle/random_generator.h"
#include "tests/oracle/read_types.h"
#include "tests/oracle/reference_table.h"

namespace zipper::oracle {

class ApiConverter {
 public:
  // `table` must outlive the converter, which always uses its current columns.
  explicit ApiConverter(const ReferenceTable& table);

  Schema MakeSchema() const;
  std::vector<std::string> GetKeyColumnNames() const;
  // Returns the names of the non-key columns, including dropped ones.
  std::vector<std::string> GetValueColumnNames() const;

  std::vector<std::string> FormatKey(int key) const;
  std::string FormatTime(InputTime time) const;
  std::string FormatTime(Tick tick) const { return FormatTime({tick, tick % kTicksPerDay != 0}); }
  Selection MakeSelection(const Filter& filter) const;
  // REQUIRES: ReferenceTable::CanApply(step).
  Alteration MakeAlteration(const AlterStep& step) const;
  // Returns the requests for `step`, with a random row order, block count, column order and value
  // encoding.
  // REQUIRES: `step` is a result of ReferenceTable::NormalizeCells.
  std::pair<LoadSpec, std::vector<RowBlock>> MakeLoad(const LoadStep& step,
                                                      RandomGenerator& random) const;

  // A value that no scenario can produce decodes to an integer that scenarios do not use.
  int DecodeKey(const Block& block, size_t row) const;
  int DecodeCell(const Column& cells, size_t column_index, size_t row) const;
  Row DecodeRow(const Block& block, size_t first_column, size_t row) const;
  Tick DecodeTime(Time time) const;

 private:
  const TableConfig& config() const { return table_->config(); }
  // Returns the text of cell 1 or 2 in the column's current type.
  std::string FormatCell(size_t column_index, int cell, bool alternate_form) const;
  ColumnFilter MakeColumnFilter(const ValueFilter& filter) const;
  // Sets `columns`, `missing` and `scope`.
  void ChooseColumns(const LoadStep& step, RandomGenerator& random, LoadSpec& spec) const;
  std::optional<std::string> FormatInputCell(const InputRow& input, const std::string& column,
                                             RandomGenerator& random) const;
  RowBlock MakeRowBlock(const LoadStep& step, const std::vector<InputRow>& rows,
                        const std::vector<std::string>& columns, RandomGenerator& random) const;

  const ReferenceTable* table_;
  absl::TimeZone zone_;
};

}  // namespace zipper::oracle
