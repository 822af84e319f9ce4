// The SQL type of each column type, and the names and values that an engine cannot hold.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/sources/source_url.h"
#include "model/schema.h"

namespace zipper::publish {

enum class Dialect { kPostgres, kMariaDb, kMySql };

std::string_view GetDialectName(Dialect dialect);

// Returns the type of `column` outside a key.
std::string FormatColumnSqlType(Dialect dialect, const ColumnDef& column);

// Returns the type of a string key column, which compares bytewise. PostgreSQL ignores
// `max_characters`.
std::string FormatStringKeySqlType(Dialect dialect, size_t max_characters);

// Checks that `name`, with `suffix_length` more ASCII characters, is an identifier that `engine`
// stores unchanged.
absl::Status CheckIdentifier(sources::Engine engine, std::string_view name, size_t suffix_length);

// Returns false only if FormatColumnSqlType holds every value of `type`.
bool HasValueLimits(Dialect dialect, Type type);

// Returns why FormatColumnSqlType cannot hold `value` exactly, or "" if it can.
std::string DescribeUnsupportedValue(Dialect dialect, const ColumnDef& column, Value value);

}  // namespace zipper::publish
