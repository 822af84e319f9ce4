// The key-value metadata with which Zipper's Parquet files apply back without flags.
#pragma once

namespace zipper::formats {

// The start of every key.
inline constexpr const char* kMetadataPrefix = "zipper.";
// "inclusive" or "exclusive", if the file has versions of timestamp grain.
inline constexpr const char* kEndsKey = "zipper.ends";
// Followed by the name of a decimal column whose Parquet type was measured. The value is the
// column's type in the table.
inline constexpr const char* kColumnTypeKeyPrefix = "zipper.type.";

}  // namespace zipper::formats
